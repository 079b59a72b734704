import { compileSelector, formatKey, formatSelector, type Key, type KubeObject } from "../../shared/index.ts";
import { SCHEDULE_KEY } from "../dispatcher/ticks.ts";
import { DELETED, type ObjectEvent } from "../events/object-event.ts";
import { inScope } from "../host/declarations.ts";
import { JetStreamError, type Bus } from "../nats/bus.ts";
import { openPlatform, openService, type ServiceStreams } from "../nats/layout.ts";
import type { Stream } from "../nats/stream.ts";
import { withKey } from "../nats/subjects.ts";
import { suggest } from "../project/mistakes.ts";
import { checkpointKey, type Checkpoint } from "../state/checkpoint.ts";
import { REGISTRY, type Registration } from "../state/registry.ts";

/** What a command was given. */
export interface Words {
  /** `FUNCTION` or `SERVICE/FUNCTION`. */
  function: string;
  /** `NAME` or `NAMESPACE/NAME`. */
  key?: string;
  namespace?: string;
  /** The service of the project at hand. */
  service?: string;
}

/** A reconciler, or one of its keys. */
export interface Target extends ServiceStreams {
  function: string;
  key?: Key;
  /** The function has only a schedule, and so this one key. */
  onlyKey?: Key;
  /** Such as `shop/widget for store/first`. */
  label: string;
  /** Why the key cannot be one of the function's. */
  doubt?: string;
  /** Why a run would pass the object over. It can still be paused. */
  unselected?: string;
}

type Known = NonNullable<Registration["reconcilers"]>[number] & {
  namespaces: Registration["namespaces"];
  service: string;
  refusal?: string;
};

const SINK = "is a sink, which has no keys and delivers every event in order; it cannot be triggered or paused";
const ADMISSION = "is an admission function, which the API server waits for; it cannot be triggered or paused";

/** Throws an error that is ready to print unless the words name a reconciler that has run on this NATS. */
export async function findTarget(bus: Bus, words: Words): Promise<Target> {
  const platform = await openPlatform(bus, "read").catch(JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND));
  if (!platform) throw new Error('Watchbill has not run on this NATS server; start it with "watchbill run"');
  const fn = findFunction(await knownFunctions(platform.control), words);
  const label = `${fn.service}/${fn.name}`;
  const whole = { ...(await openService(bus, "read", fn.service)), function: fn.name, label };
  const named = parseKey(words);
  if (fn.schedule && !fn.watch) {
    if (named && formatKey(named) !== SCHEDULE_KEY.name) throw new Error(`${label} has one key; leave the key out`);
    return { ...whole, onlyKey: SCHEDULE_KEY };
  }
  if (!named) return whole;
  const { key, doubt, object } = fn.watch ? await findObject(platform.state, fn.watch, named) : { key: named };
  const outside = inScope(fn, key.namespace) ? undefined : `${fn.service} acts only in ${fn.namespaces?.join(", ")}`;
  return {
    ...whole,
    key,
    label: `${label} for ${formatKey(key)}`,
    doubt: outside ?? doubt,
    unselected: object && whyUnselected(fn, object),
  };
}

/** An object that is being deleted is finalized whatever its labels. */
function whyUnselected({ service, name, selector }: Known, { kind, metadata }: KubeObject): string | undefined {
  if (!selector || metadata.deletionTimestamp || compileSelector(selector)(metadata.labels)) return undefined;
  return `${service}/${name} reconciles only ${formatSelector(selector)}, and ${kind} ${formatKey(metadata)} does not match`;
}

async function knownFunctions(control: Stream): Promise<Known[]> {
  const known = new Map<string, Known>();
  // Oldest first, so in a rolling upgrade the new version counts.
  for (const [key, { value }] of await control.entries<Registration>(REGISTRY, new AbortController().signal)) {
    const { reconcilers = [], sinks = [], admission = [], namespaces } = value;
    const service = key.split(".")[1] ?? "";
    const others = [
      ...sinks.map(({ name }) => ({ name, refusal: SINK })),
      ...admission.map((name) => ({ name, refusal: ADMISSION })),
    ];
    for (const fn of [...reconcilers, ...others]) known.set(`${service}/${fn.name}`, { ...fn, service, namespaces });
  }
  return [...known.values()];
}

function findFunction(known: Known[], words: Words): Known {
  const isQualified = words.function.includes("/");
  const service = isQualified ? undefined : words.service;
  const nameOf = (fn: Known): string => (isQualified ? `${fn.service}/${fn.name}` : fn.name);
  const candidates = known.filter((fn) => !service || fn.service === service);
  const [found, other] = candidates.filter((fn) => nameOf(fn) === words.function);
  if (found && other) {
    throw new Error(`several services have a function "${found.name}"; name one, as in ${found.service}/${found.name}`);
  }
  if (found?.refusal) throw new Error(`${found.service}/${found.name} ${found.refusal}`);
  if (found) return found;
  const names = [...new Set(candidates.filter(({ refusal }) => !refusal).map(nameOf))];
  if (names.length > 0)
    throw new Error(`there is no reconciler "${words.function}"; ${suggest(words.function, names)}`);
  const whose = service ? ` of ${service}` : "";
  throw new Error(`no reconciler${whose} has run on this NATS server, and only reconcilers can be triggered or paused`);
}

function parseKey({ key, namespace }: Words): Key | undefined {
  if (key === undefined && namespace === undefined) return undefined;
  if (key === undefined) throw new Error("-n needs a key's name; leave both out for the whole function");
  const [, within = namespace, name] = /^(?:([^/]{1,1024})\/)?([^/]{1,1024})$/.exec(key) ?? [];
  if (!name || !/^[^/]{0,1024}$/.test(within ?? "")) throw new Error("name a key as NAME or NAMESPACE/NAME");
  if (namespace && namespace !== within) throw new Error(`the key is in ${within}, but -n says ${namespace}`);
  return within ? { namespace: within, name } : { name };
}

async function findObject(
  state: Stream,
  watch: string,
  named: Key,
): Promise<{ key: Key; object?: KubeObject; doubt?: string }> {
  const resource = (await state.get<Checkpoint>(checkpointKey(watch)))?.value.resource;
  if (!resource) return { key: named, doubt: 'its kind is not cached yet; see "watchbill status"' };
  const { name, namespace = "default" } = named;
  const key = resource.namespaced ? { namespace, name } : { name };
  const event = (await state.get<ObjectEvent>(withKey(watch, key)))?.value;
  if (event && event.type !== DELETED) return { key, object: event.data.object };
  const hint = resource.namespaced && !named.namespace ? "; give its namespace with -n" : "";
  return { key, doubt: `there is no ${resource.kind} ${formatKey(key)}${hint}` };
}

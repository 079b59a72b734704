import { formatKind, type Kind } from "../../shared/index.ts";
import { historyHead } from "../audit/appender.ts";
import { wantedWatches } from "../bridge/wanted.ts";
import type { KeyRecord } from "../dispatcher/ledger.ts";
import { readOrders } from "../dispatcher/orders.ts";
import { SHARDS } from "../dispatcher/work.ts";
import { cursorKey, type CursorRecord } from "../enqueue/cursor.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import { heartbeatKey, vouchFor, type Heartbeat, type Pulse } from "../leases/member.ts";
import { rosterKey, type Roster } from "../leases/roster.ts";
import { pause } from "../loops/waiting.ts";
import { JetStreamError, type Bus } from "../nats/bus.ts";
import { openHistory, openPlatform, openService, type Platform } from "../nats/layout.ts";
import type { Stream } from "../nats/stream.ts";
import { watchOf } from "../nats/subjects.ts";
import { readSinks, type SinkStatus } from "../sinks/status.ts";
import { checkpointKey, objectsOf, type Checkpoint } from "../state/checkpoint.ts";
import { REGISTRY, type Registration } from "../state/registry.ts";
import { readPresence } from "../webhook/presence.ts";
import { functionStatus, type FunctionStatus } from "./functions.ts";

/** Long enough for three heartbeats. */
const LISTEN_MS = 800;

export interface Status {
  healthy: boolean;
  problems: string[];
  bridge: { replica?: string };
  /** `lag` counts events. */
  audit: { replica?: string; lag: number };
  watches: WatchStatus[];
  services: ServiceStatus[];
  /** Who serves each service's admission functions. */
  webhooks: { service: string; replicas: string[] }[];
}

export interface WatchStatus {
  kind: string;
  projection: string;
  state: "watching" | "syncing" | "unavailable" | "failing" | "stopped";
  problem?: string;
}

export interface ServiceStatus {
  name: string;
  replicas: string[];
  /** How many of its shards have a live holder. */
  shards: number;
  enqueuer?: string;
  /** Events that have not become work yet. */
  lag: number;
  functions: FunctionStatus[];
  sinks: SinkStatus[];
}

/** What each live replica says about itself, by id. */
type Alive = ReadonlyMap<string, Pulse>;

/** Reads from NATS alone, so it also works when every replica is dead. With a name, it covers only that service. */
export async function readStatus(bus: Bus, only: string | undefined, signal: AbortSignal): Promise<Status> {
  const platform = await openPlatform(bus, "read");
  const { control, events, state } = platform;
  const alive = await listenForReplicas(control, signal);
  const registry = [...(await control.entries<Registration>(REGISTRY, signal))]
    .map(([key, { value }]) => ({ ...value, service: key.split(".")[1] ?? "" }))
    .filter(({ service }) => !only || service === only);
  const [bridge] = await holdersOf(control, "bridge", alive);
  const [audit] = await holdersOf(control, "audit", alive);

  const watches = await Promise.all(
    [...wantedWatches(registry)].map(async ([id, kind]) =>
      watchStatus(id, kind, (await state.get<Checkpoint>(checkpointKey(id)))?.value, alive.get(bridge ?? "")),
    ),
  );
  const names = new Set(registry.filter(({ functions }) => functions).map(({ service }) => service));
  const services = await Promise.all(
    [...names].sort().map((name) => {
      const own = registry.filter(({ service }) => service === name);
      return serviceStatus(platform, name, own, alive, signal);
    }),
  );
  const history = await openHistory(bus, "read").catch(JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND));
  const head = history && (await historyHead(history));
  const lag = (await events.info()).state.last_seq - (head?.epoch === events.epoch ? head.position : 0);

  const webhooks = [...(await readPresence(control, [...alive.keys()], signal))]
    .filter(([service]) => !only || service === only)
    .map(([service, replicas]) => ({ service, replicas }));

  const involved = new Set([bridge, audit, ...[...services, ...webhooks].flatMap(({ replicas }) => replicas)]);
  const problems = [
    ...(bridge ? [] : ["no bridge is running"]),
    ...(audit ? [] : ["no audit log is being written"]),
    ...(only && !names.has(only) && webhooks.length === 0 ? [`the service ${only} has never run here`] : []),
    ...watches.flatMap(({ kind, state, problem }) => (state === "failing" ? `${kind}: ${problem}` : [])),
    ...services.flatMap(({ name, shards, enqueuer }) =>
      shards < SHARDS || !enqueuer ? `${name}: work is waiting for a dispatcher` : [],
    ),
    ...services.flatMap(({ name, sinks }) =>
      sinks.flatMap((sink) => (sink.replica || sink.removed ? [] : `${name}/${sink.name}: no dispatcher serves it`)),
    ),
    ...webhooks.flatMap(({ service, replicas }) => (replicas.length > 0 ? [] : `${service}: no webhook is running`)),
    ...[...alive].flatMap(([id, own]) => (involved.has(id) ? own.problems.map((problem) => `${id}: ${problem}`) : [])),
  ];
  return {
    healthy: problems.length === 0,
    problems,
    bridge: { replica: bridge },
    audit: { replica: audit, lag: Math.max(lag, 0) },
    watches: watches.sort((a, b) => a.kind.localeCompare(b.kind)),
    services,
    webhooks,
  };
}

/** A dead replica's last heartbeat stays until another evicts it, so only a new one counts. */
async function listenForReplicas(control: Stream, signal: AbortSignal): Promise<Alive> {
  // Not a scan: over a slow link, that would chase the heartbeats for ever.
  async function read(): Promise<Map<string, { value: Heartbeat; sequence: number }>> {
    const keys = (await control.counts()).flatMap(([key]) => (key.startsWith(heartbeatKey("")) ? key : []));
    const stored = await Promise.all(keys.map((key) => control.get<Heartbeat>(key)));
    return new Map(stored.flatMap((heartbeat, position) => (heartbeat ? [[keys[position]!, heartbeat] as const] : [])));
  }
  const before = await read();
  await pause(LISTEN_MS, signal);
  const alive = new Map<string, Pulse>();
  for (const [key, { value, sequence }] of await read()) {
    const isNew = sequence !== before.get(key)?.sequence;
    if (isNew && typeof value === "object") alive.set(key.slice(heartbeatKey("").length), value);
  }
  return alive;
}

async function holdersOf(control: Stream, job: string, alive: Alive): Promise<string[]> {
  const slots = (await control.get<Roster>(rosterKey(job)))?.value.slots ?? [];
  return slots.flatMap(({ holder }) => (holder && alive.has(holder) ? holder : []));
}

function watchStatus(
  id: string,
  kind: Kind,
  checkpoint: Checkpoint | undefined,
  bridge: Pulse | undefined,
): WatchStatus {
  const { served, problem } = checkpoint ?? {};
  const isSynced = served && bridge?.vouches?.includes(vouchFor(id));
  const running = served === false ? "unavailable" : problem ? "failing" : isSynced ? "watching" : "syncing";
  return { kind: formatKind(kind), projection: kind.projection, state: bridge ? running : "stopped", problem };
}

async function serviceStatus(
  { control, events }: Platform,
  name: string,
  registrations: Registration[],
  alive: Alive,
  signal: AbortSignal,
): Promise<ServiceStatus> {
  const { work, records } = await openService(control.bus, "read", name);
  const holders = await holdersOf(control, `dispatch.${name}`, alive);
  const [enqueuer] = await holdersOf(control, `enqueue.${name}`, alive);
  const queued = await work.counts();
  const keys = [...(await records.entries<KeyRecord>("shard.*.key.>", signal)).values()].map(({ value }) => value);

  const { pauses } = await readOrders(records);

  let lag = 0;
  for (const [key, { value }] of await records.entries<CursorRecord>(cursorKey(">"), signal)) {
    const filter = OBJECT_KEYS + objectsOf(watchOf(key.slice(cursorKey("").length)));
    lag += await events.countAfter(filter, value.position, signal);
  }
  return {
    name,
    replicas: [...new Set(holders)],
    shards: holders.length,
    enqueuer,
    lag,
    sinks: await readSinks({ control, events, records }, name, alive, signal),
    functions: [...new Set(registrations.flatMap(({ functions = [] }) => functions))].map((fn) =>
      functionStatus(fn, {
        queued: queued.reduce((sum, [key, count]) => sum + (key.endsWith(`.${fn}`) ? count : 0), 0),
        schedule: registrations.flatMap(({ reconcilers = [] }) => reconcilers).findLast((one) => one.name === fn)
          ?.schedule,
        keys: keys.filter((record) => record.function === fn),
        pauses: pauses.filter((one) => one.function === fn),
      }),
    ),
  };
}

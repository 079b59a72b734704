import { formatKind, InformerFactory, messageOf, type Key } from "../../shared/index.ts";
import {
  ENQUEUE,
  RUN,
  type Call,
  type EnqueueCall,
  type EnqueueReply,
  type RunCall,
  type RunReply,
} from "../calls/protocol.ts";
import { distinct, reporterFor, routesOf } from "../enqueue/routes.ts";
import { declare, useOf } from "../host/declarations.ts";
import { copy } from "../host/json.ts";
import type { WriteRecord } from "../host/protocol.ts";
import { run } from "../host/run.ts";
import type { Host, Supervision, Versions } from "../host/scope.ts";
import type { LoadedFunction } from "../project/service.ts";
import { redact } from "../secrets/redact.ts";
import { CacheClient, feedFrom } from "./cache-client.ts";
import type { Home, Hosted, Operation } from "./hosted.ts";
import { createSlots, timeLeft } from "./slots.ts";

/** A run here knows of no lease. The dispatcher waits out its deadline before it lets the key run again. */
const confirmLease = (): Promise<void> => Promise.resolve();

export function hostReconciler(loaded: LoadedFunction, { service, api, inquirer, telemetry }: Home): Hosted {
  const { log } = telemetry;
  let latest: RunCall["cache"] | undefined;
  const fn = declare(service, loaded, (id) => !!latest?.watches[id]?.resource?.namespaced);
  const informers = new InformerFactory(
    feedFrom(() => latest),
    { onError: (error, kind) => log.debug({ kind: formatKind(kind), error: messageOf(error) }, "informer trouble") },
  );
  const inTurn = createSlots(fn.concurrency);
  /** The runs whose deadline has not passed, which a proxy or an eavesdropper might send again. */
  const seen = new Set<string>();

  function hostFor({ cache, objects }: RunCall, signal: AbortSignal): Host {
    const client = new CacheClient(cache, signal);
    return {
      api,
      inquirer,
      informers,
      log,
      store: {
        get: async (kind, id, lineage, floor) =>
          Object.hasOwn(objects, id) ? (objects[id] ?? undefined) : client.get(kind, id, lineage, floor),
        end: (watch) => client.ask("end", { watch }),
      },
      directory: { checkpoint: (id) => cache.watches[id], available: (id) => cache.watches[id]?.served === true },
      indexes: {
        find: (_, { kind, name }, value) =>
          client.ask<"index", Key[]>("index", { watch: useOf(fn, kind).watchId, name, value }),
      },
    };
  }

  async function runOnce(call: RunCall & Call, controller: AbortController): Promise<RunReply> {
    // Not a Refusal: the first copy may be running.
    if (seen.has(call.id)) throw new Error(`the run ${call.id} was sent twice`);
    const now = Date.now();
    const leftMs = timeLeft(call, now);
    seen.add(call.id);
    setTimeout((id) => seen.delete(id), call.deadline - now, call.id).unref();
    latest = call.cache;
    const versions = new Map<string, Versions>();
    const onWrite: Supervision["onWrite"] = (write, sides) => {
      if (call.wantsVersions && sides) versions.set(nameOf(write), withoutSecrets(sides));
    };
    const supervision = { controller, confirmLease, onWrite };
    const result = await inTurn(leftMs, () =>
      run(fn, { ...call, deadline: now + leftMs }, hostFor(call, controller.signal), supervision),
    );
    return { ...result, versions: result.writes.map((write) => versions.get(nameOf(write)) ?? null) };
  }

  function enqueue({ watch, namespaced, changes }: EnqueueCall): EnqueueReply {
    const routes = routesOf(fn, () => namespaced, reporterFor(fn, telemetry)).filter(
      (route) => route.watchId === watch && !route.index,
    );
    return { keys: changes.map((change) => distinct(routes.flatMap((route) => route.keys(change)))) };
  }

  return {
    version: fn.version,
    operations: new Map<string, Operation>([
      [RUN, runOnce],
      [ENQUEUE, enqueue],
    ]),
    close: () => informers.shutdown(),
  };
}

/** Writes that are under way together end in any order. */
function nameOf({ object, from, to }: WriteRecord): string {
  return `${object} ${from} ${to}`;
}

function withoutSecrets({ kind, before, after }: Versions): Versions {
  return { kind, before: before && redact(copy(before), kind), after: after && redact(copy(after), kind) };
}

import { LRUCache } from "lru-cache";
import { formatKey, messageOf, type Key, type KubeObject } from "../../shared/index.ts";
import { cachedUses, useOf, type Declared, type KindUse } from "../host/declarations.ts";
import type { RunRequest, RunResult } from "../host/protocol.ts";
import type { LocalHost, Supervision } from "../host/scope.ts";
import { CallError } from "../http/endpoint.ts";
import { watchOf, withKey } from "../nats/subjects.ts";
import type { CacheServer } from "./cache-server.ts";
import { forCall, RUN, type CacheAccess, type RunCall, type RunReply } from "./protocol.ts";
import { isPostponed, type RemoteFunction } from "./remote-function.ts";

/** The longest that two rounds of a fight can lie apart. */
const LATELY_MS = 60_000;

/** Runs a function once. It never throws. */
export type Invoke = (request: RunRequest, supervision: Supervision) => Promise<RunResult>;

/** Runs a function in a `serve` process, which makes its own writes and reports them with its result. */
export function servedInvoker(fn: Declared, remote: RemoteFunction, host: LocalHost, server: CacheServer): Invoke {
  const { store, directory, indexes } = host;
  const uses = new Map(cachedUses(fn).map((use) => [use.watchId, use]));
  const door = server.grant(fn.name, {
    kindOf: (id) => uses.get(id)?.kind,
    namespaces: fn.namespaces,
    store: () => store,
    async find(id, name, value) {
      const index = fn.indexes.find((each) => each.name === name && useOf(fn, each.kind).watchId === id);
      if (!index) throw new Error(`${fn.name} has not declared the index "${name}"`);
      return indexes.find(fn, index, value);
    },
  });
  /** The kinds that runs have read under their key's own name. Sending those along saves the function a call each. */
  const likely = new Set<KindUse>(fn.definition.for && [useOf(fn, fn.definition.for)]);

  const wroteLately = new LRUCache<string, true>({ max: 10_000, ttl: LATELY_MS });

  const idOf = ({ watchId }: KindUse, { namespace, name }: Key): string =>
    withKey(watchId, directory.checkpoint(watchId)?.resource?.namespaced ? { namespace, name } : { name });

  async function readAhead(request: RunRequest, watches: CacheAccess["watches"]): Promise<RunCall["objects"]> {
    const objects: Record<string, KubeObject | null> = {};
    if (request.live) return objects;
    await Promise.all(
      [...likely].map(async (use) => {
        const id = idOf(use, request.key);
        const { lineage, served } = watches[use.watchId] ?? {};
        if (!lineage || !served) return;
        // The function asks again, and then meets the error itself.
        const object = await store.get(use.kind, id, lineage, request.floors[id]).catch(() => "unsure" as const);
        if (object !== "unsure") objects[id] = object ?? null;
      }),
    );
    return objects;
  }

  return async (request, { controller, onWrite }) => {
    const watches: CacheAccess["watches"] = {};
    for (const id of uses.keys()) watches[id] = forCall(directory.checkpoint(id));
    const call: RunCall = {
      ...request,
      cache: { ...door, watches },
      objects: await readAhead(request, watches),
      wantsVersions: wroteLately.has(formatKey(request.key)),
    };
    try {
      const { id, deadline } = request;
      const { versions, ...result } = await remote.call<RunReply>(RUN, call, {
        id,
        deadline,
        signal: controller.signal,
      });
      result.writes.forEach((write, position) => onWrite(write, versions[position] ?? undefined));
      if (result.writes.length > 0) wroteLately.set(formatKey(request.key), true);
      for (const read of likely.size < uses.size ? result.reads : []) {
        if (!("object" in read) || read.live) continue;
        const use = uses.get(watchOf(read.object));
        if (use && !likely.has(use) && read.object === idOf(use, request.key)) likely.add(use);
      }
      return result;
    } catch (error) {
      return { ...endingOfFailedCall(error), reads: [], writes: [], apiCalls: 0 };
    }
  };
}

export function endingOfFailedCall(error: unknown): Pick<RunResult, "outcome" | "error"> {
  const isRefused = error instanceof CallError && error.refused;
  return { outcome: !isRefused ? "lost" : isPostponed(error) ? "postponed" : "error", error: messageOf(error) };
}

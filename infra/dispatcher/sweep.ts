import pLimit from "p-limit";
import { reportingRoutes } from "../enqueue/intake.ts";
import { RemoteRoutes } from "../enqueue/remote-routes.ts";
import { distinct } from "../enqueue/routes.ts";
import type { Declared } from "../host/declarations.ts";
import { inChunks, pause } from "../loops/waiting.ts";
import type { ServiceSession } from "../session.ts";
import type { Lane } from "./lane.ts";
import type { Shard } from "./shard.ts";
import { publishWork, shardOf, type Cause } from "./work.ts";

/** A sweep keeps only this far ahead of the runs, so that memory does not grow with the cluster. */
const MOST_WAITING = 1000;
/** With more functions than this, they share that allowance. */
const FUNCTIONS_IN_FULL = 10;
const BREATHER_MS = 100;
const ERAS_REMEMBERED = 16;
/** Each reads STATE as fast as it can, on the connection that the heartbeat needs too. */
const inTurn = pLimit(4);

/** How far a shard has got with rerunning one function's keys. */
export interface SweepRecord {
  function: string;
  version: string;
  build: string;
  /** Those that it makes up for. A restore of etcd can undo writes that no watch has shown, and no event tells of it. */
  eras: string[];
  /** The last request to run all keys that it serves. */
  rerun?: string;
  /** It began because of that request. */
  triggered?: boolean;
  /** The STATE sequence reached for each watch; absent once the sweep is complete. */
  reached?: Record<string, number>;
}

/** What a sweep is for. A new build or request starts it again, and a new era calls for another after it. */
type Occasion = Pick<SweepRecord, "build" | "eras" | "rerun">;

interface Task {
  fn: Declared;
  lane: Lane;
  occasion: Occasion;
  shards: Shard[];
}

/** A shard's sweep for an occasion, which may have yet to begin. */
function sweepOf(shard: Shard, fn: Declared, { build, eras: current, rerun }: Occasion): SweepRecord {
  const record = shard.sweeps.get(fn.name);
  const isCurrent = record?.build === build && record.rerun === rerun;
  if (isCurrent && (record.reached || current.every((era) => record.eras.includes(era)))) return record;
  const eras = [...new Set([...current, ...(record?.eras.slice(0, ERAS_REMEMBERED) ?? [])])];
  const triggered = (record && record.rerun !== rerun) || undefined;
  return { function: fn.name, version: fn.version, build, eras, rerun, triggered, reached: {} };
}

export function needsSweep(shard: Shard, fn: Declared, occasion: Occasion): boolean {
  return shard.active && !!sweepOf(shard, fn, occasion).reached;
}

/**
 * Queues, behind live changes, the next stretch of a function's keys in these shards. The holder of a shard does this
 * itself, with its own code, so during a rolling upgrade no key is left with a run of the old code as its last.
 */
export function sweep(session: ServiceSession, task: Task, signal: AbortSignal): Promise<void> {
  const allowance = MOST_WAITING * Math.min(1, FUNCTIONS_IN_FULL / session.functions.length);
  if (task.lane.waiting("sweep") > allowance / 2) return pause(BREATHER_MS, signal);
  const stretch = (): Promise<void> => sweepStretch(session, task, allowance, signal);
  // Only a function without `for` may have to be asked for its keys, and so could hold up the others.
  return task.fn.definition.for ? inTurn(stretch) : stretch();
}

async function sweepStretch(
  session: ServiceSession,
  task: Task,
  allowance: number,
  signal: AbortSignal,
): Promise<void> {
  const { fn, lane, occasion, shards } = task;
  if (signal.aborted) return;
  const { routes, report } = reportingRoutes(fn, session);
  const remote = fn.definition.for ? undefined : new RemoteRoutes(fn, routes, session, report);
  const sources = routes.filter(({ role }) => role === (fn.definition.for ? "for" : "map"));
  const reachedBy = (shard: Shard): Record<string, number> => sweepOf(shard, fn, occasion).reached ?? {};
  const causeIn = (shard: Shard): Cause =>
    sweepOf(shard, fn, occasion).triggered ? { type: "trigger", all: true } : { type: "sweep" };
  const save = (reached: (shard: Shard) => SweepRecord["reached"]): Promise<unknown> =>
    Promise.all(
      shards.map(async (shard) => {
        if (!shard.active) return;
        const record = { ...sweepOf(shard, fn, occasion), reached: reached(shard) };
        await shard.confirmLease();
        await session.records.put(`${shard.prefix}.sweep.${fn.name}`, record);
        shard.sweeps.set(fn.name, record);
      }),
    );

  for (const [watchId, { kind }] of new Map(sources.map((route) => [route.watchId, route]))) {
    if (!session.directory.available(watchId)) continue;
    const positionOf = (shard: Shard): number => reachedBy(shard)[watchId] ?? 0;
    for await (const { changes, sequence } of session.store.scan(kind, signal, Math.min(...shards.map(positionOf)))) {
      const behind = new Map(
        shards
          .filter((shard) => shard.active && positionOf(shard) < sequence)
          .map((shard) => [shard.lease.slot, causeIn(shard)]),
      );
      const found = (await remote?.ask(watchId, changes, signal)) ?? [];
      for (const route of remote?.local ?? sources) {
        if (route.watchId !== watchId) continue;
        for (const change of changes)
          if (route.role !== "for" || change.type !== "deleted") found.push(route.keys(change));
      }
      const due = distinct(found.flat()).flatMap((key) => {
        const cause = behind.get(shardOf(fn.name, key));
        return cause ? { function: fn.name, key, cause } : [];
      });
      await inChunks(due, (work) => publishWork(session.work, work));
      await save((shard) => ({ ...reachedBy(shard), [watchId]: Math.max(positionOf(shard), sequence) }));
      if (lane.waiting("sweep") > allowance) return;
    }
  }
  await save(() => undefined);
}

import { randomUUID } from "node:crypto";
import type { Key } from "../../shared/index.ts";
import { cachedUses, type Declared } from "../host/declarations.ts";
import type { RunRequest, RunResult } from "../host/protocol.ts";
import { run } from "../host/run.ts";
import type { Host, Supervision } from "../host/scope.ts";
import type { IndexReader } from "../indexes/reader.ts";
import { createController } from "../loops/waiting.ts";
import type { ServiceSession } from "../session.ts";
import type { Directory } from "../state/directory.ts";
import type { Store } from "../state/store.ts";
import { Rounds } from "./rounds.ts";
import { recordRun } from "./run-record.ts";
import type { Cause } from "./work.ts";

const MOST_CAUSES_RECORDED = 64;

export interface Order extends Pick<RunRequest, "floors" | "unconfirmed" | "live"> {
  fn: Declared;
  key: Key;
  causes: Cause[];
  onWrite: Supervision["onWrite"];
}

/** A host in the dispatcher's own process, with the whole cache at hand. */
export interface LocalHost extends Host {
  store: Store;
  directory: Directory;
  indexes: IndexReader;
}

export interface Run {
  id: string;
  deadline: number;
  result: Promise<RunResult>;
}

/** Starts runs, records them, and can end them all. */
export class Runner {
  /** Kept here because a key at rest is forgotten. */
  readonly rounds = new Rounds();
  /** How far each watch is known to have got, which is how new a list must be. */
  readonly #floors = new Map<string, number>();
  readonly #controllers = new Set<AbortController>();
  readonly #unfinished = new Set<Promise<unknown>>();
  #alone: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly session: ServiceSession,
    readonly host: LocalHost,
  ) {}

  raiseFloor(watchId: string, sequence: number): void {
    if (sequence > (this.#floors.get(watchId) ?? 0)) this.#floors.set(watchId, sequence);
  }

  start({ fn, key, causes, floors: ofObjects, unconfirmed, live, onWrite }: Order): Run {
    const { member, telemetry } = this.session;
    const floors = { ...ofObjects };
    for (const { watchId } of cachedUses(fn)) floors[watchId] = this.#floors.get(watchId) ?? 0;
    const startedAt = Date.now();
    const request = {
      id: randomUUID(),
      function: fn.name,
      key,
      deadline: startedAt + fn.timeoutMs,
      floors,
      unconfirmed,
      live,
    };
    const controller = createController();
    this.#controllers.add(controller);

    const supervision = { controller, onWrite, confirmLease: (signal: AbortSignal) => member.confirm(signal) };
    const result = run(fn, request, this.host, supervision).then((finished) => {
      this.#controllers.delete(controller);
      const durationMs = Date.now() - startedAt;
      telemetry.metrics.runs.inc({ function: fn.name, outcome: finished.outcome });
      telemetry.metrics.runSeconds.observe({ function: fn.name }, durationMs / 1000);
      this.track(
        recordRun(this.session, request.id, {
          service: fn.service,
          function: fn.name,
          version: fn.version,
          key,
          replica: member.id,
          startedAt: new Date(startedAt).toISOString(),
          durationMs,
          causes: causes.slice(-MOST_CAUSES_RECORDED),
          ...finished,
        }),
      );
      return finished;
    });
    this.track(result);
    return { id: request.id, deadline: request.deadline, result };
  }

  /** Keys that may have crashed a process take turns, so that the next crash points at one of them. */
  alone<T>(attempt: () => Promise<T>): Promise<T> {
    const turn = this.#alone.then(attempt);
    this.#alone = turn;
    return turn;
  }

  /** Adds something that a clean stop waits for. It must not reject. */
  track(task: Promise<unknown>): void {
    this.#unfinished.add(task);
    void task.then(() => this.#unfinished.delete(task));
  }

  async idle(): Promise<void> {
    while (this.#unfinished.size > 0) await Promise.all(this.#unfinished);
  }

  abortAll(reason: string): void {
    for (const controller of this.#controllers) controller.abort(new Error(reason));
  }
}

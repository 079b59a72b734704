import { randomUUID } from "node:crypto";
import type { Key } from "../../shared/index.ts";
import { CLOCK_MARGIN_MS } from "../calls/protocol.ts";
import type { RemoteFunction } from "../calls/remote-function.ts";
import { servedInvoker, type Invoke } from "../calls/remote-run.ts";
import { urlInvoker } from "../calls/url-function.ts";
import { cachedUses, type Declared } from "../host/declarations.ts";
import type { RunRequest, RunResult } from "../host/protocol.ts";
import { run } from "../host/run.ts";
import type { LocalHost, Supervision } from "../host/scope.ts";
import { actingAs } from "../kube/acting.ts";
import { createController } from "../loops/waiting.ts";
import type { ServiceSession } from "../session.ts";
import { concluded, runSpan } from "../telemetry/spans.ts";
import { traced } from "../telemetry/tracing.ts";
import { Pace } from "./pace.ts";
import { Rounds } from "./rounds.ts";
import { recordRun } from "./run-record.ts";
import type { Cause } from "./work.ts";

const MOST_CAUSES_RECORDED = 64;

export interface Order extends Pick<RunRequest, "floors" | "unconfirmed" | "live" | "tick"> {
  fn: Declared;
  key: Key;
  causes: Cause[];
  onWrite: Supervision["onWrite"];
}

export interface Run {
  id: string;
  /** By then it has stopped writing, whether or not its result has come. */
  deadline: number;
  result: Promise<RunResult>;
  /** Whether this replica gave it up, so that its end says nothing about the key. */
  wasCalledOff(): boolean;
}

class CalledOffError extends Error {}

/** Starts runs, records them, and can end them all. */
export class Runner {
  /** Kept here because a key at rest is forgotten. */
  readonly rounds = new Rounds();
  readonly pace = new Pace();
  /** How far each watch is known to have got, which is how new a list must be. */
  readonly #floors = new Map<string, number>();
  readonly #controllers = new Set<AbortController>();
  readonly #unfinished = new Set<Promise<unknown>>();
  readonly #invokers = new Map<Declared, Invoke>();
  /** By the process that a key might crash: a function's own, or this one. */
  readonly #alone = new Map<RemoteFunction | undefined, Promise<unknown>>();

  constructor(
    private readonly session: ServiceSession,
    readonly host: LocalHost,
    readonly runHere = run,
  ) {
    for (const fn of session.functions) this.#invokers.set(fn, this.#invokerOf(fn));
  }

  /** Undefined for a function that runs in this process. */
  remote(fn: Declared): RemoteFunction | undefined {
    return this.session.remotes?.functions.get(fn.name);
  }

  /** A key may have waited for its function's process since its lane let it start. */
  mustWait(fn: Declared): boolean {
    return this.session.directory.holdsBack(cachedUses(fn));
  }

  raiseFloor(watchId: string, sequence: number): void {
    if (sequence > (this.#floors.get(watchId) ?? 0)) this.#floors.set(watchId, sequence);
  }

  start({ fn, key, causes, floors: ofObjects, unconfirmed, live, tick, onWrite }: Order): Run {
    const { member, telemetry, directory } = this.session;
    const floors = { ...ofObjects };
    for (const { watchId } of cachedUses(fn)) {
      // The checkpoint counts too, so that a list shows all that a relist has found.
      floors[watchId] = Math.max(this.#floors.get(watchId) ?? 0, directory.checkpoint(watchId)?.stateSequence ?? 0);
    }
    const startedAt = Date.now();
    const request = {
      id: randomUUID(),
      function: fn.name,
      key,
      deadline: startedAt + fn.timeoutMs,
      floors,
      unconfirmed,
      live,
      tick,
    };
    const controller = createController();
    this.#controllers.add(controller);

    const supervision = { controller, onWrite, confirmLease: this.#permitFor(fn) };
    const invoke = (): Promise<RunResult> => this.#invokers.get(fn)!(request, supervision);
    const result = traced(() => runSpan(request, causes), invoke, concluded).then((finished) => {
      this.#controllers.delete(controller);
      const durationMs = Date.now() - startedAt;
      telemetry.metrics.runs.inc({ function: fn.name, outcome: finished.outcome });
      if (finished.outcome === "postponed" && finished.writes.length === 0) return finished;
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
    return {
      id: request.id,
      deadline: request.deadline + (this.remote(fn) ? CLOCK_MARGIN_MS : 0),
      result,
      wasCalledOff: () => controller.signal.reason instanceof CalledOffError,
    };
  }

  /** Keys that may have crashed a process take turns, so that the next crash points at one of them. */
  alone<T>(fn: Declared, attempt: () => Promise<T>): Promise<T> {
    const turn = (this.#alone.get(this.remote(fn)) ?? Promise.resolve()).then(attempt);
    this.#alone.set(this.remote(fn), turn);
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
    for (const controller of this.#controllers) controller.abort(new CalledOffError(reason));
  }

  /** A run that begins now may write only under the lease, and only while what it has read cannot have been undone. */
  #permitFor(fn: Declared): Supervision["confirmLease"] {
    const { member, directory } = this.session;
    const uses = cachedUses(fn).filter(({ kind, watchId }) => !kind.cluster && directory.available(watchId));
    const eras = directory.erasOf(uses);
    return async (signal) => {
      for (await member.confirm(signal); directory.holdsBack(uses); await member.confirm(signal)) {
        await directory.refreshed.wait(signal);
        signal.throwIfAborted();
      }
      if (directory.erasOf(uses).some((era) => !eras.includes(era))) {
        throw new Error("the API server has restarted since this run began, perhaps on a restored etcd");
      }
    };
  }

  #invokerOf(fn: Declared): Invoke {
    const { session } = this;
    const inquirer = actingAs(fn.name, this.host.inquirer);
    const host = { ...this.host, inquirer, api: inquirer.api };
    const remote = this.remote(fn);
    if (!remote || !session.remotes) return (request, supervision) => this.runHere(fn, request, host, supervision);
    return fn.url ? urlInvoker(fn, remote, host) : servedInvoker(fn, remote, host, session.remotes.cache);
  }
}

import { randomUUID } from "node:crypto";
import { ApiError, formatKey, formatKind } from "../../shared/index.ts";
import { afterRun } from "../dispatcher/schedule.ts";
import { afterTick, dueTick, hasOneKey, resumedTicks, SCHEDULE_KEY } from "../dispatcher/ticks.ts";
import { declare, kindsOf, usesOf, type Declared } from "../host/declarations.ts";
import { isHandOver } from "../host/managed-fields.ts";
import { run } from "../host/run.ts";
import { writeOf } from "../host/write-request.ts";
import { ConnectionError } from "../kube/client.ts";
import { Inquirer } from "../kube/inquiries.ts";
import { notServed } from "../kube/resources.ts";
import { createController } from "../loops/waiting.ts";
import { memoryHost } from "./host.ts";
import { MemoryApi, type MemoryOptions } from "./memory/api.ts";
import { ObjectStore } from "./memory/store.ts";
import { kindOfFixture } from "./objects.ts";
import { Queue, type Slot } from "./queue.ts";
import {
  failingKeysError,
  formatWrite,
  listed,
  SOON_MS,
  type Activity,
  type RestOptions,
  type Run,
  type Write,
} from "./reports.ts";
import type { Setup } from "./setup.ts";
import { within } from "./surroundings.ts";

/** At one moment on the clock. */
const MOST_RUNS_OF_A_KEY = 100;
/** Runs give the event loop no turn, so a test's own timeout could not end more. */
const MOST_TIMERS = 10_000;
const OWN_FRAME = /\/infra\/(host\/|kube\/|testing\/(memory\/|engine\.))/;
const LONGEST_LINGER_MS = 5000;
/** Enough for any timestamp to differ. */
export const RESTART_MS = 1000;

/** How the convergence check takes part in a simulation. */
export interface Observer {
  /** Asked at each write whether the process dies before it, or after it has landed. */
  crashAt?(write: Write): "before" | "after" | undefined;
  /** With it, timers that follow closely are part of coming to rest, since the work that they do is still to come. */
  atRest?(): Promise<void>;
}

/** Runs functions through the real host, one key at a time, on objects in memory and a clock of its own. */
export class Engine {
  now: number;
  readonly store: ObjectStore;
  readonly api: MemoryApi;
  readonly functions: Declared[];
  readonly queue: Queue;
  /** Each is called before one write, and then dropped. */
  readonly interruptions: ((write: Write) => unknown)[] = [];
  observer: Observer = {};
  /** Time lost to crashes. */
  #downtime = 0;
  readonly #failures = new Map<Slot, Run>();

  constructor(readonly setup: Setup) {
    const { service, objects = [], allows } = setup;
    this.now = setup.start;
    const store = (this.store = new ObjectStore(setup, () => this.now));
    const uses = service.functions.flatMap(({ definition }) => [...usesOf(definition).values()]);
    const admitted = service.admission.flatMap(({ definition }) => kindsOf(definition));
    for (const kind of [...uses.map((use) => use.kind), ...admitted, ...objects.map(kindOfFixture)])
      store.kinds.add(kind);
    const missing = uses.find(({ kind, cached, optional }) => cached && !optional && !store.kinds.find(kind));
    if (missing) throw new Error(`a function would wait for ever: ${notServed(missing.kind).message}`);
    // Otherwise a namespace would first be made for what lies in it.
    const isNamespace = (object: (typeof objects)[number]): number => Number(formatKind(object) === "Namespace/v1");
    for (const object of objects.toSorted((a, b) => isNamespace(b) - isNamespace(a))) store.seed(object);

    this.api = new MemoryApi(store, { allows });
    const isNamespaced = (id: string): boolean =>
      uses.some(({ watchId, kind }) => watchId === id && store.kinds.find(kind)?.namespaced);
    this.functions = service.functions.map((fn) => declare(service, fn, isNamespaced));
    this.queue = new Queue(store, this.functions);
    this.queue.sweep();
    for (const fn of this.functions) {
      const cron = hasOneKey(fn.definition) && setup.crons.get(fn.name);
      if (cron) this.queue.slotOf(fn, SCHEDULE_KEY).ticks = resumedTicks(undefined, cron, this.now);
    }
  }

  /** A new one each time, since it remembers answers by the real clock. */
  get inquirer(): Inquirer {
    return new Inquirer(this.api);
  }

  /** Runs a key, and notes what it has ahead of it. */
  async take(slot: Slot): Promise<Run> {
    this.queue.follow();
    this.queue.woken.delete(slot);
    const cron = this.setup.crons.get(slot.fn.name);
    const tick = cron && dueTick((slot.ticks ??= resumedTicks(undefined, cron, this.now)), cron, this.now);
    const { report, crashed } = await this.attempt(slot, tick);
    slot.suspect = crashed;
    if (crashed) {
      this.now += RESTART_MS;
      this.#downtime += RESTART_MS;
      this.queue.woken.add(slot);
    } else {
      slot.schedule = afterRun(slot.schedule, report, this.now);
      if (report.outcome === "gone") slot.ticks = undefined;
      else if (cron && tick && slot.ticks) slot.ticks = afterTick(slot.ticks, cron, tick, report.outcome);
      // A conflict is part of normal work, and not worth a test's moving the clock.
      if (report.outcome === "conflict") this.queue.woken.add(slot);
      if (slot.schedule.failures) this.#failures.set(slot, report);
      else this.#failures.delete(slot);
    }
    this.queue.follow();
    slot.own.clear();
    return report;
  }

  /** Runs whatever is woken or comes due within so many milliseconds. */
  async rest(milliseconds: number, { allowFailures = this.setup.allowFailures }: RestOptions): Promise<Activity> {
    const runs: Run[] = [];
    const end = this.now - this.#downtime + milliseconds;
    const counts = new Map<Slot, number>();
    let timers = 0;
    for (this.queue.follow(); ;) {
      let [slot] = this.queue.woken;
      if (!slot) {
        const timer = this.queue.earliest;
        const until = end + this.#downtime;
        const limit = this.observer.atRest
          ? Math.min(Math.max(this.now, until) + SOON_MS, until + LONGEST_LINGER_MS)
          : until;
        if (!timer || timer.due > limit) break;
        if (++timers > MOST_TIMERS)
          throw new Error(`over ${MOST_TIMERS} timers come due in this time; advance by less`);
        if (timer.due > this.now) counts.clear();
        this.now = Math.max(this.now, timer.due);
        slot = timer.slot;
      }
      runs.push(await this.take(slot));
      const count = (counts.get(slot) ?? 0) + 1;
      counts.set(slot, count);
      if (count === MOST_RUNS_OF_A_KEY) throw restlessError(slot, runs);
    }
    this.now = Math.max(this.now, end + this.#downtime);
    if (this.#failures.size > 0 && !allowFailures) throw failingKeysError([...this.#failures.values()].map(withStack));
    await this.observer.atRest?.();
    return { runs, writes: runs.flatMap(({ writes }) => writes) };
  }

  /** One run, and nothing that follows from it. */
  async attempt({ fn, key, own, suspect = false }: Slot, tick?: number): Promise<{ report: Run; crashed: boolean }> {
    const seen: Pick<Run, "writes" | "events" | "logs"> = { writes: [], events: [], logs: [] };
    const controller = createController();
    const crash = new ConnectionError("the process has crashed");

    const onWrite: MemoryOptions["onWrite"] = async (request, { kind, key: written }, land) => {
      const write: Write = { ...writeOf(request), kind: kind.kind, key: formatKey(written) };
      // Only `ctx.event` writes under no field manager.
      if (request.method === "POST" && !request.query) {
        const { type, reason, message } = write.body as Run["events"][number];
        const event = land();
        seen.events.push({ type, reason, message });
        return event;
      }
      if (!isHandOver(write)) seen.writes.push(write);
      try {
        if (!isHandOver(write) && this.interruptions.length > 0) await this.interruptions.shift()?.(write);
        const moment = this.observer.crashAt?.(write);
        if (moment) controller.abort(crash);
        const reply = moment === "before" ? undefined : land();
        if (moment) throw crash;
        return reply;
      } catch (error) {
        if (error instanceof ApiError) write.refused = error.reason;
        throw error;
      }
    };

    const api = new MemoryApi(this.store, { onWrite });
    const host = memoryHost(this.store, fn, { api, inquirer: this.inquirer, report: this.queue.reporterFor(fn) });
    const deadline = this.now + fn.timeoutMs;
    const request = {
      id: randomUUID(),
      function: fn.name,
      key,
      deadline,
      floors: {},
      unconfirmed: [],
      live: suspect,
      tick,
    };
    const supervision = { controller, confirmLease: async () => {}, onWrite: own.add.bind(own) };
    const { outcome, error, requeueAfter } = await within({ now: () => this.now, logs: seen.logs }, () =>
      run(fn, request, host, supervision),
    );
    await host.informers.shutdown();
    const ending = { outcome: outcome as Run["outcome"], error, requeueAfter };
    const report = { function: fn.name, key: formatKey(key), ...ending, ...seen };
    return { report, crashed: controller.signal.reason === crash };
  }
}

/** The first frames lead to the function's own line. */
function withStack(failed: Run): Run {
  const stack = failed.logs.findLast(({ msg }) => msg === "run failed")?.stack;
  const frames = typeof stack === "string" ? (stack.match(/^ +at .*/gm) ?? []) : [];
  return {
    ...failed,
    error: [failed.error, ...frames.filter((frame) => !OWN_FRAME.test(frame)).slice(0, 4)].join("\n"),
  };
}

function restlessError({ fn, key }: Slot, runs: Run[]): Error {
  const lines = runs.slice(-4).map(({ function: name, key: its, outcome, error, requeueAfter, writes }) => {
    const ending = error ?? (requeueAfter === undefined ? outcome : `requeueAfter ${requeueAfter}`);
    return `${name} ${its}: ${[...writes.map(formatWrite), ending].join(", ")}`;
  });
  const heading = `${fn.name} never settles: ${formatKey(key)} ran ${MOST_RUNS_OF_A_KEY} times at once. The last runs:`;
  return new Error(listed(heading, lines));
}

import pLimit, { type LimitFunction } from "p-limit";
import { messageOf } from "../../shared/index.ts";
import { pause } from "../loops/waiting.ts";
import type { LoadedSink } from "../project/service.ts";
import type { ServiceSession } from "../session.ts";
import { concluded, deliverySpan } from "../telemetry/spans.ts";
import { traced } from "../telemetry/tracing.ts";
import { DeadLetters } from "./dead-letters.ts";
import type { Destination } from "./destination.ts";
import { GAP, type Outgoing } from "./events.ts";
import { paced } from "./pace.ts";
import type { Progress } from "./records.ts";
import { delayAfter, type Failure } from "./retries.ts";

const JITTER = 0.1;
const MOST_STRIKES = 2;
const DEAD_LETTER_ATTEMPTS = 3;
const DEAD_LETTER_PAUSE_MS = 500;
const STORE_AGAIN_MS = 2000;

/** Events that may have crashed this process take turns, so that the next crash points at one of them. */
const turns = pLimit(1);
const LONGEST_TURN_MS = 2000;

/** One that has neither crashed nor blocked the process in its turn is merely slow, and the next need not wait for it. */
function alone<T>(attempt: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    void turns(() => Promise.race([attempt().then(resolve, reject), pause(LONGEST_TURN_MS)]));
  });
}

/** `closing` forbids new attempts, and `closed` ends those under way. */
export interface Hours {
  closing: AbortSignal;
  closed: AbortSignal;
}

export interface Errand {
  /** Changed in place. */
  progress: Progress;
  /** A fresh copy for each attempt, so that none is held while waiting. Undefined if there is nothing to send. */
  load(): Promise<Outgoing | undefined>;
  /** Called when `progress` has changed. */
  changed(): void;
  /** Set for an event that may have crashed a process: stores `progress`. */
  persist?: () => Promise<void>;
}

/** Takes one sink's events to it, within its concurrency and by its rules for retries and dead letters. */
export class Courier {
  /** Why dead letters cannot be stored, while any is waiting for that. */
  readonly obstacles = new Map<Errand, string>();
  readonly letters: DeadLetters;
  readonly #slots: LimitFunction;
  /** Half of the slots are kept for first attempts, so that objects that keep hanging cannot take them all. */
  readonly #retrySlots: LimitFunction;

  constructor(
    private readonly session: ServiceSession,
    readonly sink: LoadedSink,
    readonly destination: Destination,
  ) {
    this.letters = new DeadLetters(session.records.bus, session.service.name);
    this.#slots = pLimit(sink.concurrency);
    this.#retrySlots = pLimit(Math.ceil(sink.concurrency / 2));
  }

  /** Resolves once the event is delivered or is a dead letter. Throws if that was cut short. */
  async convey(errand: Errand, hours: Hours): Promise<void> {
    const { progress } = errand;
    const { metrics, log } = this.session.telemetry;
    for (;;) {
      if (progress.due) await pause(Math.max(progress.due - Date.now(), 0), hours.closing);
      const failure = await this.#inTurn(!!progress.failures, errand, hours, (event) =>
        errand.persist && this.destination.inProcess
          ? this.#attemptAlone(event, errand, hours)
          : this.attempt(event, hours),
      );
      if (!failure) return;
      if (failure.postponed) continue;
      const failures = (progress.failures ?? 0) + 1;
      const delay = delayAfter(failures, failure, this.sink.delivery);
      // Events that failed together should not come back together.
      const due = Date.now() + Math.ceil((delay ?? 0) * (1 + JITTER * Math.random()));
      Object.assign(progress, { failures, error: failure.error, due: Math.max(due, failure.busyUntil ?? 0) });
      errand.changed();
      if (delay !== undefined) continue;
      if (failure.busyUntil) await pause(Math.max(failure.busyUntil - Date.now(), 0), hours.closing);
      const to = await this.#bury(errand, failure, hours);
      metrics.sinkDeadLetters.inc({ sink: this.sink.name, to });
      return log.error({ sink: this.sink.name, to, failures, error: failure.error }, "an event is a dead letter");
    }
  }

  /** One try. It throws only if the replica must let go of the sink. */
  async attempt(event: Outgoing, { closing, closed }: Hours): Promise<Failure | undefined> {
    const { member, telemetry } = this.session;
    await this.destination.ready(closing);
    if (!member.valid) await member.confirm(closing);
    const sink = this.sink.name;
    const started = performance.now();
    const failure = await traced(
      () => deliverySpan(sink, event),
      () => this.destination.send(event, closed),
      (result) => concluded({ outcome: result ? "failed" : "delivered" }),
    );
    if (failure) closed.throwIfAborted();
    if (failure?.postponed) return failure;
    telemetry.metrics.sinkAttempts.inc({ sink, outcome: failure ? "failed" : "delivered" });
    const key = event.type === GAP ? undefined : event.subject;
    const fields = { sink, key, event: event.id, type: event.type, ms: Math.round(performance.now() - started) };
    if (failure) telemetry.log.warn({ ...fields, error: failure.error }, "delivery failed");
    else telemetry.log.debug(fields, "delivered");
    return failure;
  }

  #inTurn<T>(
    isRetry: boolean,
    errand: Errand,
    { closing }: Hours,
    step: (event: Outgoing) => Promise<T>,
  ): Promise<T | undefined> {
    const turn = async (): Promise<T | undefined> => {
      await paced();
      closing.throwIfAborted();
      const event = await errand.load();
      return event && step(event);
    };
    return isRetry ? this.#retrySlots(() => this.#slots(turn)) : this.#slots(turn);
  }

  #attemptAlone(event: Outgoing, { progress, persist }: Errand, hours: Hours): Promise<Failure | undefined> {
    return alone(async () => {
      hours.closing.throwIfAborted();
      const { strikes = 0 } = progress;
      if (strikes >= MOST_STRIKES) {
        return { final: true, error: `its process crashed or blocked each time that it was delivered` };
      }
      progress.strikes = strikes + 1;
      await persist?.();
      const failure = await this.attempt(event, hours).finally(() => (progress.strikes = undefined));
      await persist?.();
      return failure;
    });
  }

  /** To the dead-letter URL if it takes it, and otherwise into NATS. Until then the object's later events wait. */
  async #bury(errand: Errand, failure: Failure, hours: Hours): Promise<"url" | "store"> {
    const url = this.sink.delivery?.deadLetterUrl;
    let { error } = failure;
    for (let attempt = 1; url; attempt++) {
      const refusal = await this.#inTurn(true, errand, hours, (event) =>
        this.destination.sendDead(url, event, failure, hours.closed),
      );
      if (!refusal) return "url";
      if (refusal.final || attempt === DEAD_LETTER_ATTEMPTS) {
        error += `; and at the dead-letter URL: ${refusal.error}`;
        break;
      }
      await pause(attempt * DEAD_LETTER_PAUSE_MS, hours.closing);
    }
    try {
      for (; ; await pause(STORE_AGAIN_MS, hours.closing)) {
        const obstacle = await this.#inTurn(true, errand, hours, (event) =>
          this.letters.add(this.sink.name, event, error).then(() => undefined, messageOf),
        );
        if (obstacle === undefined) return "store";
        this.obstacles.set(errand, `cannot store a dead letter (${obstacle}); see "watchbill dead-letters"`);
      }
    } finally {
      this.obstacles.delete(errand);
    }
  }
}

import { randomUUID } from "node:crypto";
import { cloudEvent } from "../events/cloud-event.ts";
import { CallError, type Endpoint } from "../http/endpoint.ts";
import { onAbort, pause } from "../loops/waiting.ts";
import type { Check } from "../telemetry/health.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { CLOCK_MARGIN_MS, PING, type Call } from "./protocol.ts";

/** Knative scales to zero after six idle seconds at the soonest. */
const AWAKE_MS = 5000;
/** A cold start may have to pull an image. */
const WAKES_WITHIN_MS = 120_000;
const FIRST_SETBACK_MS = 50;
const LAST_SETBACK_MS = 2000;
/** These say that the function is busy, absent, of another version or misconfigured, and nothing about one call. */
const NOT_NOW = [401, 403, 404, 409, 429, 503];

export interface CallOptions {
  id?: string;
  deadline: number;
  /** How long past the deadline a reply is awaited. */
  marginMs?: number;
  signal?: AbortSignal;
}

/** A function in another process. It keeps track of whether that can take work now. */
export class RemoteFunction {
  readonly #check: Check;
  #answeredAt = -Infinity;
  #notBefore = 0;
  #setbacks = 0;
  /** It has turned down work, which a ping that it answers does not disprove. */
  #isRefusing = false;
  #waking: Promise<void> | undefined;

  constructor(
    private readonly identity: { source: string; function: string; version: string },
    private readonly endpoint: Endpoint,
    private readonly telemetry: Telemetry,
    private readonly stop: AbortSignal,
  ) {
    // Asking would wake it, so it counts as healthy until it is needed.
    this.#check = telemetry.health.register(`endpoint/${identity.function}`);
    this.#check.pass();
  }

  /**
   * Resolves once the function has just answered, and any Retry-After has passed; or when the process stops.
   * So a cold start uses up none of a run's time, and an outage is blamed on no key.
   */
  async ready(): Promise<void> {
    while (!this.stop.aborted) {
      const now = performance.now();
      if (now < this.#notBefore) await pause(this.#notBefore - now, this.stop);
      else if (now - this.#answeredAt < AWAKE_MS) return;
      else await (this.#waking ??= this.#ping().finally(() => (this.#waking = undefined)));
    }
  }

  /** Makes one attempt. Any failure is a CallError. */
  async call<Reply>(type: string, data: object, options: CallOptions): Promise<Reply> {
    const { id = randomUUID(), deadline, marginMs = CLOCK_MARGIN_MS, signal = this.stop } = options;
    const { source, function: name, version } = this.identity;
    const call: Call = { ...data, function: name, version, deadline, timeoutMs: deadline - Date.now() };
    const over = new AbortController();
    const timer = setTimeout(() => over.abort(new Error("the deadline has passed")), call.timeoutMs + marginMs);
    const unlink = onAbort(signal, () => over.abort(signal.reason));
    try {
      const reply = await this.endpoint.call<Reply>(cloudEvent(type, source, id, call), over.signal);
      this.#answeredAt = performance.now();
      if (type !== PING) [this.#setbacks, this.#isRefusing] = [0, false];
      if (!this.#isRefusing) this.#check.pass();
      return reply;
    } catch (error) {
      if (error instanceof CallError && !signal.aborted) this.#noteFailure(type, error);
      throw error;
    } finally {
      clearTimeout(timer);
      unlink();
    }
  }

  /** For calls without side effects: tries until the deadline, and throws the last failure. */
  async insist<Reply>(type: string, data: object, options: CallOptions): Promise<Reply> {
    for (let delay = FIRST_SETBACK_MS / 2; ; delay *= 2) {
      try {
        return await this.call<Reply>(type, data, options);
      } catch (error) {
        if (!(error instanceof CallError) || (error.refused && !isPostponed(error))) throw error;
        if (!options.signal?.aborted) this.#report(error);
        const waitMs = error.answer?.retryAfterMs ?? Math.min(delay, LAST_SETBACK_MS);
        if (options.signal?.aborted || Date.now() + waitMs >= options.deadline) throw error;
        await pause(waitMs, options.signal);
      }
    }
  }

  async #ping(): Promise<void> {
    try {
      await this.call(PING, {}, { deadline: Date.now() + WAKES_WITHIN_MS });
    } catch (error) {
      this.#holdOff((error as CallError).answer?.retryAfterMs);
      this.#report(error as CallError);
    }
  }

  #report({ message, answer }: CallError): void {
    if (answer?.status === 429 || this.stop.aborted || !this.#check.fail(message)) return;
    this.telemetry.log.warn({ function: this.identity.function, error: message }, "cannot call; retrying");
  }

  #noteFailure(type: string, error: CallError): void {
    if (error.refused && !isPostponed(error)) return;
    if (type !== PING && error.refused && error.answer && error.answer.status !== 429) {
      this.#isRefusing = true;
      this.#report(error);
    }
    if (error.answer?.status !== 429) this.#answeredAt = -Infinity;
    this.#holdOff(error.answer?.retryAfterMs);
  }

  #holdOff(askedMs = 0): void {
    const now = performance.now();
    // Calls that fail together count once.
    const ownMs = now < this.#notBefore ? 0 : Math.min(FIRST_SETBACK_MS * 2 ** this.#setbacks++, LAST_SETBACK_MS);
    this.#notBefore = Math.max(this.#notBefore, now + Math.max(askedMs, ownMs));
  }
}

/** Whether the function did not begin the work, for a reason that has nothing to do with this very call. */
export function isPostponed({ refused, answer }: CallError): boolean {
  return refused && (!answer || answer.status < 400 || NOT_NOW.includes(answer.status));
}

import type { Msg } from "nats";

const NO_RESPONDERS = 503;

export interface Waiter {
  subject: string;
  /** On the clock of `performance.now`. */
  expiresAt: number;
  resolve(reply: Msg): void;
  reject(error: Error): void;
}

/**
 * The requests that await a reply, by reply subject. The client's own `request` takes a stack trace and a timer for
 * each, which doubles the cost of a publish.
 */
export class Requests {
  // V8 keeps what a busy Map once held until a full collection, so each waiter is in a box that can be emptied.
  readonly #boxes = new Map<string, { waiter: Waiter | undefined }>();
  #alarm: NodeJS.Timeout | undefined;
  #alarmAt = Infinity;

  add(reply: string, waiter: Waiter): void {
    this.#boxes.set(reply, { waiter });
    this.#wakeBy(waiter.expiresAt);
  }

  answer(message: Msg): void {
    const waiter = this.#take(message.subject);
    if (message.data.length > 0 || message.headers?.code !== NO_RESPONDERS) waiter?.resolve(message);
    else waiter?.reject(new Error("NATS: JetStream is off, or a stream is missing or has no leader"));
  }

  fail(reply: string, error: Error): void {
    this.#take(reply)?.reject(error);
  }

  failAll(error: Error, among: (waiter: Waiter) => boolean = () => true): void {
    for (const [reply, { waiter }] of this.#boxes) if (waiter && among(waiter)) this.fail(reply, error);
  }

  #take(reply: string): Waiter | undefined {
    const box = this.#boxes.get(reply);
    if (!box) return undefined;
    const { waiter } = box;
    box.waiter = undefined;
    this.#boxes.delete(reply);
    return waiter;
  }

  #wakeBy(time: number): void {
    if (time >= this.#alarmAt) return;
    clearTimeout(this.#alarm);
    this.#alarmAt = time;
    this.#alarm = setTimeout(() => this.#expire(), Math.ceil(time - performance.now())).unref();
  }

  #expire(): void {
    const now = performance.now();
    this.#alarmAt = Infinity;
    this.failAll(new Error("NATS did not answer in time"), ({ expiresAt }) => expiresAt <= now);
    for (const { waiter } of this.#boxes.values()) if (waiter) this.#wakeBy(waiter.expiresAt);
  }
}

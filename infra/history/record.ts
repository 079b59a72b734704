import { pointersOf, TRAIL_HEADER } from "../audit/trail.ts";
import { textOf } from "../nats/bus.ts";
import type { Delivery } from "../nats/pull.ts";
import type { Message, Stream } from "../nats/stream.ts";

// Attributes come before `data`, and no quotation mark within their values is bare.
const TYPE = /"type":"([^"]*)"/;
const ORIGIN = /"origin":"([^"]*)"/;
const TIME = /"time":"([^"]*)"/;

/** One record of the log. Its body is parsed only on demand, since most are passed over for their type or time. */
export class LogRecord {
  #event: unknown;

  constructor(
    readonly key: string,
    readonly sequence: number,
    readonly storedAtMs: number,
    readonly body: string,
    private readonly trail: () => string | undefined,
    /** A value was erased from it. */
    readonly redacted = false,
  ) {}

  static stored(message: Message): LogRecord {
    const { key, sequence, storedAtMs, body } = message;
    return new LogRecord(key, sequence, storedAtMs, body, () => message.header(TRAIL_HEADER));
  }

  static delivered(stream: Stream, delivery: Delivery): LogRecord {
    const { sequence, storedAtMs, data } = delivery;
    return new LogRecord(stream.keyOf(delivery), sequence, storedAtMs, textOf(data), () =>
      delivery.header(TRAIL_HEADER),
    );
  }

  get type(): string | undefined {
    return TYPE.exec(this.body)?.[1];
  }

  /** When it happened, which may be well before it was stored. */
  get timeMs(): number {
    return Date.parse(TIME.exec(this.body)?.[1] ?? "") || this.storedAtMs;
  }

  /** Earlier records of the same subject, nearest first. */
  get pointers(): number[] {
    return pointersOf(this.trail() ?? "");
  }

  event<Event>(): Event {
    return (this.#event ??= JSON.parse(this.body)) as Event;
  }
}

/** Whether an object's record comes from the first list into a cache, and so has no `previous`. */
export function isFromFirstList({ body }: LogRecord): boolean {
  return ORIGIN.exec(body)?.[1] === "list";
}

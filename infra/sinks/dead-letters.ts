import { STRUCTURED } from "../events/cloud-event.ts";
import { JetStreamError, type Bus } from "../nats/bus.ts";
import { openDeadLetters } from "../nats/layout.ts";
import type { Stored, Stream } from "../nats/stream.ts";
import type { Outgoing } from "./events.ts";
import type { Failure } from "./retries.ts";

/** Knative keeps 1024 characters of base64. */
const ERROR_BYTES = 768;

/** What Knative adds to a dead letter. */
export interface Postmark {
  knativeerrordest: string;
  knativeerrorcode: number;
  knativeerrordata: string;
}

export interface DeadLetter {
  sink: string;
  time: string;
  error: string;
  event: Outgoing;
}

export function postmarkOf(destination: string, { status = 500, body, error }: Failure): Postmark {
  const data = Buffer.from(body ?? error).subarray(0, ERROR_BYTES);
  return { knativeerrordest: destination, knativeerrorcode: status, knativeerrordata: data.toString("base64") };
}

/** The events that a service's sinks gave up on. None expires, and when there is no room a new one is refused. */
export class DeadLetters {
  constructor(
    private readonly bus: Bus,
    private readonly service: string,
  ) {}

  async add(sink: string, event: Outgoing, error: string): Promise<void> {
    // Created only now, since NATS sets its whole size aside.
    const stream = await openDeadLetters(this.bus, "create", this.service);
    await stream.publish(sink, JSON.stringify({ ...event, sinkerror: error }), STRUCTURED);
  }

  /** By sink. */
  async counts(): Promise<Map<string, number>> {
    return new Map(await (await this.#existing())?.counts());
  }

  /** The sequence of the newest letter of any sink. */
  async end(): Promise<number> {
    return (await (await this.#existing())?.info())?.state.last_seq ?? 0;
  }

  /** Oldest first. `*` stands for every sink. */
  async *read(sink: string, signal: AbortSignal): AsyncGenerator<Stored<DeadLetter>> {
    const stream = await this.#existing();
    // One at a time: a reader would be taken for abandoned while a slow sink works through a batch.
    for (let from = 1; stream && !signal.aborted;) {
      const message = await stream.next(sink, from);
      if (!message) return;
      const { sinkerror: error, ...event } = JSON.parse(message.body) as Outgoing & { sinkerror: string };
      const time = new Date(message.storedAtMs).toISOString();
      yield { sequence: message.sequence, value: { sink: message.key, time, error, event } };
      from = message.sequence + 1;
    }
  }

  async remove(sequence: number): Promise<void> {
    await (await this.#existing())?.remove(sequence);
  }

  async discard(sink: string): Promise<void> {
    await (await this.#existing())?.purge(sink);
  }

  #existing(): Promise<Stream | undefined> {
    return openDeadLetters(this.bus, "read", this.service).catch(
      JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND),
    );
  }
}

import { Bell } from "../loops/waiting.ts";
import { textOf, type Bus, type Reply } from "./bus.ts";

const BATCH = 128;
const BATCH_BYTES = 2 * 1024 * 1024;
/** How long a request lasts, and how long its end is awaited. */
const USUAL = { expiryMs: 3000, patienceMs: 3500 };
/** NATS 2.9 says nothing if a request expires just as a message comes, so silence is put to the test with this. */
const PROBE = { expiryMs: 250, patienceMs: 2000 };
export const NANOS_PER_MS = 1_000_000;

/** A message as a consumer delivers it. */
export class Delivery {
  /** Its place in the stream. */
  readonly sequence: number;
  /** Its place among the consumer's deliveries. */
  readonly ordinal: number;
  /** How many more the consumer had at the time. */
  readonly pending: number;
  readonly storedAtMs: number;
  /** An empty message to this subject acknowledges it. */
  readonly ackSubject: string;
  readonly #message: Reply;

  constructor(message: Reply) {
    this.#message = message;
    this.ackSubject = message.reply ?? "";
    const tokens = this.ackSubject.split(".");
    // The longer form of the subject has a domain and an account before the stream's name.
    const at = tokens.length === 9 ? 5 : 7;
    this.sequence = Number(tokens[at]);
    this.ordinal = Number(tokens[at + 1]);
    this.storedAtMs = Number(tokens[at + 2]) / NANOS_PER_MS;
    this.pending = Number(tokens[at + 3]);
  }

  get subject(): string {
    return this.#message.subject;
  }

  get data(): Uint8Array {
    return this.#message.data;
  }

  json<T>(): T {
    return JSON.parse(textOf(this.data)) as T;
  }

  header(name: string): string | undefined {
    return this.#message.headers?.get(name) || undefined;
  }
}

/**
 * Reads a pull consumer in batches of whatever has arrived, fetching no faster than they are taken. An empty batch
 * means that the consumer has been idle for a while. Throws if a delivery is lost or the consumer stops answering.
 */
export async function* pull(
  bus: Bus,
  stream: string,
  consumer: string,
  signal: AbortSignal,
  size = BATCH,
): AsyncGenerator<Delivery[]> {
  const { link } = bus;
  const inbox = bus.newInbox();
  const arrival = new Bell();
  const maxBytes = Math.max(BATCH_BYTES, 2 * bus.maxPayload);
  let arrived: Delivery[] = [];
  let outstanding = 0;
  let ordinal = 0;
  let idle = false;
  let requests = 0;
  let doubted = false;
  let stall: NodeJS.Timeout | undefined;
  let failure: Error | undefined;

  const unsubscribe = bus.subscribe(`${inbox}.*`, (message) => {
    doubted = false;
    if (message.reply) {
      const delivery = new Delivery(message);
      if (delivery.ordinal !== ++ordinal) failure = new Error(`a delivery from ${stream} was lost`);
      arrived.push(delivery);
      outstanding--;
    } else if (message.subject === `${inbox}.${requests}`) {
      const { code, description = "" } = message.headers ?? {};
      // A request that runs out of time or bytes is no failure, nor one that is filled, which NATS 2.10 reports.
      if (code !== 408 && !/MaxBytes|Batch Completed/.test(description)) {
        failure = new Error(`a consumer of ${stream} has stopped (${code} ${description})`);
      }
      idle = code === 408 && outstanding === size;
      outstanding = 0;
    }
    arrival.ring();
  });
  const ring = (): void => arrival.ring();
  const noticeSilence = (): void => {
    if (outstanding <= 0) return;
    if (doubted) failure ??= new Error(`a consumer of ${stream} has gone silent`);
    doubted = true;
    outstanding = 0;
    ring();
  };
  link.addEventListener("abort", ring);
  signal.addEventListener("abort", ring);

  try {
    while (!signal.aborted) {
      link.throwIfAborted();
      if (failure) throw failure;
      if (outstanding <= 0) {
        outstanding = size;
        const { expiryMs, patienceMs } = doubted ? PROBE : USUAL;
        clearTimeout(stall);
        stall = setTimeout(noticeSilence, patienceMs);
        const request = JSON.stringify({ batch: size, max_bytes: maxBytes, expires: expiryMs * NANOS_PER_MS });
        bus.send(`$JS.API.CONSUMER.MSG.NEXT.${stream}.${consumer}`, request, `${inbox}.${++requests}`);
      }
      if (arrived.length > 0 || idle) {
        const batch = arrived;
        arrived = [];
        idle = false;
        yield batch;
      } else {
        await arrival.wait();
      }
    }
  } finally {
    clearTimeout(stall);
    link.removeEventListener("abort", ring);
    signal.removeEventListener("abort", ring);
    unsubscribe();
  }
}

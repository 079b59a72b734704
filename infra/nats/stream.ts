import { JetStreamError, textOf, type Bus, type Headers } from "./bus.ts";
import type { Delivery } from "./pull.ts";
import { range, scan, tail, type ReadOptions } from "./readers.ts";

export interface Stored<T> {
  value: T;
  sequence: number;
}

export interface StreamInfo {
  config: { description?: string; num_replicas: number; max_age: number; max_bytes: number };
  state: {
    messages: number;
    bytes: number;
    first_seq: number;
    first_ts: string;
    last_seq: number;
    subjects?: Record<string, number>;
  };
}

export interface Message {
  key: string;
  sequence: number;
  storedAtMs: number;
  body: string;
  header(name: string): string | undefined;
}

interface RawMessage {
  subject: string;
  seq: number;
  time: string;
  data?: string;
  hdrs?: string;
}

/** A JetStream stream. Keys and filters are subjects without the stream's prefix. */
export class Stream {
  /** The link to NATS on which the stream was last known to exist. */
  #seenOn: AbortSignal;

  constructor(
    readonly bus: Bus,
    readonly name: string,
    readonly prefix: string,
    /** Drawn when the stream was created. Sequences mean something only together with it. */
    readonly epoch: string,
    readonly replicas: number,
  ) {
    this.#seenOn = bus.link;
  }

  keyOf(delivery: Delivery): string {
    return delivery.subject.slice(this.prefix.length);
  }

  info(): Promise<StreamInfo> {
    return this.bus.api(`STREAM.INFO.${this.name}`);
  }

  /** How many messages each key holds. NATS goes through all keys for this, and answers in pages. */
  async counts(filter = ">"): Promise<[key: string, count: number][]> {
    const counts: [string, number][] = [];
    for (;;) {
      const query = { subjects_filter: this.prefix + filter, offset: counts.length };
      const { state, total = 0 } = await this.bus.api<StreamInfo & { total?: number }>(
        `STREAM.INFO.${this.name}`,
        query,
      );
      const page = Object.entries(state.subjects ?? {});
      for (const [subject, count] of page) counts.push([subject.slice(this.prefix.length), count]);
      if (page.length === 0 || counts.length >= total) return counts;
    }
  }

  publish(key: string, body: string | Uint8Array, headers?: Headers, timeoutMs?: number): Promise<number> {
    return this.bus.publish(this.prefix + key, body, headers, timeoutMs);
  }

  put(key: string, value: unknown): Promise<number> {
    return this.publish(key, JSON.stringify(value));
  }

  /** Writes only if the key's last message has this sequence (0: it has none); otherwise gives undefined. */
  swap(key: string, expected: number, value: unknown, timeoutMs?: number): Promise<number | undefined> {
    return this.publish(key, JSON.stringify(value), expecting(expected), timeoutMs).catch(
      JetStreamError.tolerate(JetStreamError.WRONG_LAST_SEQUENCE),
    );
  }

  /** The key's last message. On a cluster the leader answers, because a follower may be behind. */
  async get<T>(key: string): Promise<Stored<T> | undefined> {
    if (this.replicas > 1) {
      const message = await this.last(key);
      return message && { value: JSON.parse(message.body) as T, sequence: message.sequence };
    }
    const found = await this.#direct(key);
    return found && { value: JSON.parse(textOf(found.data)) as T, sequence: found.sequence };
  }

  /** One header of the key's last message. */
  async lastHeader(key: string, name: string): Promise<Stored<string | undefined> | undefined> {
    const found = await (this.replicas > 1 ? this.last(key) : this.#direct(key));
    return found && { value: found.header(name), sequence: found.sequence };
  }

  async #direct(key: string): Promise<(Pick<Message, "sequence" | "header"> & { data: Uint8Array }) | undefined> {
    const { link } = this.bus;
    if (link !== this.#seenOn) {
      // The server may have come back empty, and it never answers a direct get on a missing stream.
      await this.info();
      this.#seenOn = link;
    }
    const { data, headers } = await this.bus.request(`$JS.API.DIRECT.GET.${this.name}.${this.prefix}${key}`, "");
    if (headers?.code === 404) return undefined;
    if (!headers || headers.code) throw new Error(`NATS: reading ${this.name} failed: ${headers?.description}`);
    return { data, sequence: Number(headers.last("Nats-Sequence")), header: (name) => headers.get(name) || undefined };
  }

  /**
   * The last message that matches a filter, from the leader. NATS 2.9 finds none after the removal of the newest
   * of several messages under one key.
   */
  last(filter: string): Promise<Message | undefined> {
    return this.#message({ last_by_subj: this.prefix + filter });
  }

  /** The message with this sequence, from the leader. */
  at(sequence: number): Promise<Message | undefined> {
    return this.#message({ seq: sequence });
  }

  /** The first message that matches a filter, at this sequence or later, from the leader. */
  next(filter: string, from: number): Promise<Message | undefined> {
    return this.#message({ seq: from, next_by_subj: this.prefix + filter });
  }

  async #message(query: object): Promise<Message | undefined> {
    const response = await this.bus
      .api<{ message: RawMessage }>(`STREAM.MSG.GET.${this.name}`, query)
      .catch(JetStreamError.tolerate(JetStreamError.NO_MESSAGE));
    if (!response) return undefined;
    const decode = (base64 = ""): string => Buffer.from(base64, "base64").toString();
    return {
      key: response.message.subject.slice(this.prefix.length),
      sequence: response.message.seq,
      storedAtMs: Date.parse(response.message.time),
      body: decode(response.message.data),
      header: (name) => new RegExp(`^${name}: (.*)`, "m").exec(decode(response.message.hdrs))?.[1] || undefined,
    };
  }

  /** Removes one message, if it is still there. A newer message under the same key is safe from this. */
  async remove(sequence: number): Promise<void> {
    const { NO_MESSAGE, SEQUENCE_NOT_FOUND, DELETE_FAILED } = JetStreamError;
    await this.bus
      .api(`STREAM.MSG.DELETE.${this.name}`, { seq: sequence, no_erase: true })
      .catch(JetStreamError.tolerate(NO_MESSAGE, SEQUENCE_NOT_FOUND, DELETE_FAILED));
  }

  /** Removes one message, and has NATS overwrite it on disk. Throws if it is still there afterwards. */
  async erase(sequence: number): Promise<void> {
    await this.bus.api(`STREAM.MSG.DELETE.${this.name}`, { seq: sequence }).catch(async (error: unknown) => {
      if (!(error instanceof JetStreamError) || (await this.at(sequence))) throw error;
    });
  }

  async purge(filter: string): Promise<void> {
    await this.bus.api(`STREAM.PURGE.${this.name}`, { filter: this.prefix + filter });
  }

  /** Follows the stream until the signal aborts. */
  tail(filter: string, signal: AbortSignal, options: ReadOptions = {}): AsyncGenerator<Delivery[]> {
    return tail(this, filter, signal, options);
  }

  /** Reads what the stream holds now. */
  scan(filter: string, signal: AbortSignal, options: ReadOptions = {}): AsyncGenerator<Delivery[]> {
    return scan(this, filter, signal, options);
  }

  /** Reads up to a sequence, if nothing in the stream is overwritten. */
  range(filter: string, end: number, signal: AbortSignal, options: ReadOptions = {}): AsyncGenerator<Delivery[]> {
    return range(this, filter, end, signal, options);
  }

  /** How many messages that match a filter lie behind a sequence. */
  async countAfter(filter: string, after: number, signal: AbortSignal): Promise<number> {
    for await (const batch of this.scan(filter, signal, { after, headersOnly: true })) {
      return batch.length + (batch.at(-1)?.pending ?? 0);
    }
    return 0;
  }

  /** The latest value of each key under a filter. */
  async entries<T>(filter: string, signal: AbortSignal): Promise<Map<string, Stored<T>>> {
    const entries = new Map<string, Stored<T>>();
    for await (const batch of this.scan(filter, signal)) {
      for (const entry of batch) entries.set(this.keyOf(entry), { value: entry.json(), sequence: entry.sequence });
    }
    return entries;
  }
}

export function expecting(lastSequenceOfSubject: number): Headers {
  return { "Nats-Expected-Last-Subject-Sequence": lastSequenceOfSubject };
}

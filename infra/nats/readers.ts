import { randomUUID } from "node:crypto";
import { JetStreamError, type Bus } from "./bus.ts";
import { NANOS_PER_MS, pull, type Delivery } from "./pull.ts";

/** What a reader needs of its stream. */
interface Source {
  bus: Bus;
  name: string;
  prefix: string;
  replicas: number;
  last(filter: string): Promise<{ sequence: number } | undefined>;
  next(filter: string, from: number): Promise<{ sequence: number } | undefined>;
}

export interface ReadOptions {
  /** Start behind this sequence. */
  after?: number;
  /** Start with what was stored at this time, in place of `after`. */
  sinceMs?: number;
  headersOnly?: boolean;
  /** How many messages to fetch at a time. */
  batch?: number;
  /** How long NATS may take to set a reader up, for which it goes through the whole stream. */
  patienceMs?: number;
}

interface Reader {
  name: string;
  num_pending: number;
  delivered: { stream_seq: number };
}

const ABANDONED_READER_MS = 60_000;
/** Each is 3 s without a message. */
const MOST_EMPTY_BATCHES = 4;
const PLACEMENT_ATTEMPTS = 8;
const PLACEMENT_MS = 500;

/** Follows the stream in order until the signal aborts. It begins with an empty batch, once it is connected. */
export async function* tail(
  stream: Source,
  filter: string,
  signal: AbortSignal,
  options: ReadOptions,
): AsyncGenerator<Delivery[]> {
  const { name } = await createReader(stream, filter, options);
  try {
    yield [];
    yield* pull(stream.bus, stream.name, name, signal, options.batch);
  } finally {
    dropReader(stream, name);
  }
}

/** Reads all that the stream holds under a filter, and ends. Throws rather than end early. */
export async function* scan(
  stream: Source,
  filter: string,
  signal: AbortSignal,
  options: ReadOptions,
): AsyncGenerator<Delivery[]> {
  // The reader may sit on a follower, so the leader says where the end is.
  const findEnd = async (): Promise<number> => (await stream.last(filter))?.sequence ?? 0;
  const end = await findEnd();
  let position = options.after ?? 0;
  if (end <= position) return;
  const noteProgress = progressCheck(stream);
  for await (const batch of tail(stream, filter, signal, options)) {
    const last = batch.at(-1);
    if (last) yield batch;
    position = last?.sequence ?? position;
    // An overwritten message moves to the back, so passing the end is not enough while more are pending.
    if (last?.pending === 0 && position >= end) return;
    // NATS 2.9 can count an overwritten message as pending for ever, and a busy key never leaves the reader idle.
    if ((!last || position >= end) && position >= (await findEnd())) return;
    noteProgress(batch);
  }
  signal.throwIfAborted();
}

/** Like `scan`, for a stream in which nothing is overwritten. It ends at a sequence, and copes with removals. */
export async function* range(
  stream: Source,
  filter: string,
  end: number,
  signal: AbortSignal,
  options: ReadOptions,
): AsyncGenerator<Delivery[]> {
  if (end <= (options.after ?? 0)) return;
  const { name, num_pending: pending, delivered } = await createReader(stream, filter, options);
  try {
    // On a cluster the reader may sit on a follower that is behind, so only the leader can say that all is read.
    const final = stream.replicas > 1 ? Math.min(end, (await stream.last(filter))?.sequence ?? 0) : 0;
    if (pending === 0 && (options.sinceMs !== undefined || final <= (options.after ?? 0))) return;
    let position = delivered.stream_seq;
    const noteProgress = progressCheck(stream);
    for await (const batch of pull(stream.bus, stream.name, name, signal, options.batch)) {
      const last = batch.at(-1);
      if (last) yield last.sequence > end ? batch.filter(({ sequence }) => sequence <= end) : batch;
      if (last && (last.sequence >= end || (last.pending === 0 && last.sequence >= final))) return;
      position = last?.sequence ?? position;
      // A message that is removed or damaged can count as pending for ever.
      if (!last && !(await stream.next(filter, position + 1))) return;
      noteProgress(batch);
    }
    signal.throwIfAborted();
  } finally {
    dropReader(stream, name);
  }
}

/** For a reader that has more to read. On a follower that has lost messages, it would wait for them for ever. */
function progressCheck(stream: Source): (batch: Delivery[]) => void {
  let idle = 0;
  return ({ length }) => {
    idle = length > 0 ? 0 : idle + 1;
    if (idle >= MOST_EMPTY_BATCHES) throw new Error(`a NATS node lacks messages that the leader of ${stream.name} has`);
  };
}

/** A cluster puts a reader on any node. NATS 2.9 may pick one that is down, and then never answers. */
async function createReader(stream: Source, filter: string, options: ReadOptions, attempt = 1): Promise<Reader> {
  const name = randomUUID();
  const subject = stream.prefix + filter;
  const config = {
    name,
    filter_subject: subject,
    ...(options.sinceMs === undefined
      ? { deliver_policy: "by_start_sequence", opt_start_seq: (options.after ?? 0) + 1 }
      : { deliver_policy: "by_start_time", opt_start_time: new Date(options.sinceMs).toISOString() }),
    headers_only: options.headersOnly,
    ack_policy: "none",
    mem_storage: true,
    num_replicas: 1,
    inactive_threshold: ABANDONED_READER_MS * NANOS_PER_MS,
  };
  const mayRetry = stream.replicas > 1 && attempt < PLACEMENT_ATTEMPTS;
  try {
    const path = `CONSUMER.CREATE.${stream.name}.${name}.${subject}`;
    const timeoutMs = mayRetry ? Math.max(PLACEMENT_MS, options.patienceMs ?? 0) : options.patienceMs;
    return await stream.bus.api<Reader>(path, { stream_name: stream.name, config }, timeoutMs);
  } catch (error) {
    if (error instanceof JetStreamError) throw error;
    dropReader(stream, name);
    if (!mayRetry) throw error;
    return createReader(stream, filter, options, attempt + 1);
  }
}

/** The server also drops it by itself. */
function dropReader(stream: Source, name: string): void {
  stream.bus.api(`CONSUMER.DELETE.${stream.name}.${name}`).catch(() => {});
}

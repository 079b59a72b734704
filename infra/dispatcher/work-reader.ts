import { randomBytes } from "node:crypto";
import { JetStreamError } from "../nats/bus.ts";
import { NANOS_PER_MS } from "../nats/pull.ts";
import type { Stream } from "../nats/stream.ts";

/** Work comes again when its shard changes hands, never because a run is long. */
const NEVER_MS = 365 * 24 * 3_600_000;

/**
 * Replaces a shard's consumer with a new one, which cuts off the last holder and delivers again, in order, all that
 * is unacknowledged. Gives its name and the size of that backlog.
 */
export async function takeOverWork(work: Stream, shard: number): Promise<{ consumer: string; backlog: number }> {
  const { bus, name: stream } = work;
  const { consumers } = await bus.api<{ consumers: string[] | null }>(`CONSUMER.NAMES.${stream}`);
  for (const earlier of consumers?.filter((name) => name.startsWith(`shard-${shard}-`)) ?? []) {
    await bus
      .api(`CONSUMER.DELETE.${stream}.${earlier}`)
      .catch(JetStreamError.tolerate(JetStreamError.CONSUMER_NOT_FOUND));
  }
  const consumer = `shard-${shard}-${randomBytes(4).toString("hex")}`;
  const filter = `${work.prefix}${shard}.*`;
  const { num_pending: backlog } = await bus.api<{ num_pending: number }>(
    `CONSUMER.CREATE.${stream}.${consumer}.${filter}`,
    {
      stream_name: stream,
      config: {
        durable_name: consumer,
        filter_subject: filter,
        ack_policy: "explicit",
        ack_wait: NEVER_MS * NANOS_PER_MS,
        // A key that hangs must not use up an allowance that others need.
        max_ack_pending: -1,
        mem_storage: true,
      },
    },
  );
  return { consumer, backlog };
}

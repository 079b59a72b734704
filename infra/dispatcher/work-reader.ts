import { randomBytes } from "node:crypto";
import { pause } from "../loops/waiting.ts";
import { JetStreamError } from "../nats/bus.ts";
import { NANOS_PER_MS, pull, type Delivery } from "../nats/pull.ts";
import type { Stream } from "../nats/stream.ts";
import type { LedgerContext } from "./ledger.ts";

/** Work comes again when its shard changes hands, never because a run is long. */
const NEVER_MS = 365 * 24 * 3_600_000;
const FLUSH_MS = 2000;
const RETRY_MS = 500;

/** A shard's side of WORK, for the length of one lease. */
export interface WorkReader {
  /** Delivers, in order, all that is unacknowledged, and then what comes. `backlog` is how much there is so far. */
  open(signal: AbortSignal): Promise<{ backlog: number; batches: AsyncIterable<Delivery[]> }>;
  /** What `acknowledge` takes. */
  receiptOf(delivery: Delivery): string;
  acknowledge(receipt: string): void;
  /** Waits for the acknowledgements so far to take effect. */
  flush(): Promise<unknown>;
}

type Holder = Pick<LedgerContext, "closed" | "confirmLease">;

export function workReader(work: Stream, shard: number, holder: Holder): WorkReader {
  return work.replicas > 1 ? clusterReader(work, shard, holder) : queueReader(work, shard);
}

/** On one server WORK is a work queue. Each `open` replaces the shard's consumer, which cuts off the last holder. */
function queueReader({ bus, name: stream, prefix }: Stream, shard: number): WorkReader {
  let lastReceipt: string | undefined;
  return {
    async open(signal) {
      const { consumers } = await bus.api<{ consumers: string[] | null }>(`CONSUMER.NAMES.${stream}`);
      for (const earlier of consumers?.filter((name) => name.startsWith(`shard-${shard}-`)) ?? []) {
        await bus
          .api(`CONSUMER.DELETE.${stream}.${earlier}`)
          .catch(JetStreamError.tolerate(JetStreamError.CONSUMER_NOT_FOUND));
      }
      const config = {
        durable_name: `shard-${shard}-${randomBytes(4).toString("hex")}`,
        filter_subject: `${prefix}${shard}.*`,
        ack_policy: "explicit",
        ack_wait: NEVER_MS * NANOS_PER_MS,
        // A key that hangs must not use up an allowance that others need.
        max_ack_pending: -1,
        mem_storage: true,
      };
      const { num_pending: backlog } = await bus.api<{ num_pending: number }>(
        `CONSUMER.CREATE.${stream}.${config.durable_name}.${config.filter_subject}`,
        { stream_name: stream, config },
      );
      return { backlog, batches: pull(bus, stream, config.durable_name, signal) };
    },
    receiptOf: ({ ackSubject }) => ackSubject,
    acknowledge(receipt) {
      lastReceipt = receipt;
      if (!bus.closed) bus.send(receipt, "");
    },
    // The server answers an acknowledgement once it has dealt with those before it.
    flush: async () => lastReceipt && bus.request(lastReceipt, "", undefined, FLUSH_MS).catch(() => {}),
  };
}

/**
 * On a cluster WORK is a plain stream, and to acknowledge is to remove. A work queue needs replicated consumers, and
 * after the loss of a node NATS 2.9 can keep one that cannot be deleted and that bars its shard for ever.
 */
function clusterReader(work: Stream, shard: number, holder: Holder): WorkReader {
  const removals = new Set<Promise<unknown>>();
  let position = 0;

  async function* follow(signal: AbortSignal): AsyncGenerator<Delivery[]> {
    let connected = false;
    for await (const batch of work.tail(`${shard}.*`, signal, { after: position })) {
      position = batch.at(-1)?.sequence ?? position;
      if (connected) yield batch;
      connected = true;
    }
  }

  async function remove(sequence: number): Promise<void> {
    while (!holder.closed.aborted) {
      try {
        await holder.confirmLease();
        return await work.remove(sequence);
      } catch {
        await pause(RETRY_MS, holder.closed);
      }
    }
  }

  return {
    async open(signal) {
      const counts = await work.counts();
      const backlog = counts.reduce((sum, [key, count]) => sum + (key.startsWith(`${shard}.`) ? count : 0), 0);
      return { backlog, batches: follow(signal) };
    },
    receiptOf: ({ sequence }) => String(sequence),
    acknowledge(receipt) {
      const removal: Promise<unknown> = remove(Number(receipt)).then(() => removals.delete(removal));
      removals.add(removal);
    },
    flush: () => Promise.all(removals),
  };
}

import { cloudEvent, STRUCTURED } from "../events/cloud-event.ts";
import { supervise } from "../loops/supervise.ts";
import { pause } from "../loops/waiting.ts";
import { openHistory, type Retention } from "../nats/layout.ts";
import { NANOS_PER_MS } from "../nats/pull.ts";
import type { Message, Stream } from "../nats/stream.ts";
import { CLUSTER } from "../nats/subjects.ts";
import type { Session } from "../session.ts";
import { CHAIN_HEADER, nextLink, SOURCE_HEADER } from "./chain.ts";

/** Nothing waits for history, so it is written in larger, cheaper batches. */
const GATHER_MS = 100;
const GAP = "gap";

interface Head {
  sequence: number;
  link: string;
  /** The epoch of EVENTS, and the sequence in it, that the last record came from. */
  epoch?: string;
  position: number;
  last?: Message;
}

/** How far HISTORY has got. It is read from the last record, so each event is copied once whatever crashes. */
export async function historyHead(history: Stream): Promise<Head> {
  const { first_seq: first, last_seq: sequence } = (await history.info()).state;
  // The newest records may have been removed, and NATS 2.9 then finds no last message by subject.
  let last: Message | undefined;
  for (let at = sequence; !last && at >= Math.max(first, 1); at--) last = await history.at(at);
  const header = (name: string): string => new RegExp(`^${name}: (\\S+)`, "m").exec(last?.headers ?? "")?.[1] ?? "";
  const [epoch, position = 0] = header(SOURCE_HEADER).split(":");
  return { sequence, link: header(CHAIN_HEADER), epoch: epoch || undefined, position: Number(position), last };
}

/** Whether EVENTS has lost what was copied last. It may since have grown past that sequence again. */
async function isRewound(events: Stream, { position, last }: Head): Promise<boolean> {
  if (position > (await events.info()).state.last_seq) return true;
  if (!last || last.key === GAP) return false;
  const original = await events.at(position);
  return !!original && original.body !== last.body;
}

/** The sequence of the last event that is still there and was stored by this time. */
async function positionAt(events: Stream, timeMs: number, signal: AbortSignal): Promise<number> {
  let position = 0;
  for await (const batch of events.scan(">", signal, { headersOnly: true })) {
    for (const { storedAtMs, sequence } of batch) {
      if (Math.floor(storedAtMs) > timeMs) return position;
      position = sequence;
    }
  }
  return position;
}

/** Copies EVENTS into HISTORY, linking each record to the one before, until the signal aborts. */
export async function runAudit(session: Session, retention: Retention, signal: AbortSignal): Promise<void> {
  const { platform, telemetry, member } = session;
  const { events } = platform;

  await supervise("audit", telemetry, signal, async (working) => {
    const history = await openHistory(events.bus, "create", retention);
    const head = await historyHead(history);

    function append(key: string, body: string | Uint8Array, position: number): Promise<number> {
      const source = `${events.epoch}:${position}`;
      head.position = position;
      head.link = nextLink(head.link, history.prefix + key, source, body);
      return history.publish(key, body, {
        ...STRUCTURED,
        [SOURCE_HEADER]: source,
        [CHAIN_HEADER]: head.link,
        // After a failed write, or one by a former holder, all that follow fail too.
        "Nats-Expected-Last-Sequence": head.sequence++,
      });
    }

    function markGap(reason: string, position: number, missed?: number): Promise<number> {
      telemetry.metrics.historyGaps.inc();
      telemetry.log.warn({ reason, missed }, "the audit log has a gap");
      const id = `${history.epoch}.${head.sequence}`;
      const gap = cloudEvent("dev.watchbill.history.gap", `/clusters/${CLUSTER}`, id, { reason, missed });
      return append(GAP, JSON.stringify(gap), position);
    }

    await member.confirm(signal);
    if (!head.last) {
      // All records have aged out, and the events that they came from must not be copied a second time.
      const maxAgeMs = (await history.info()).config.max_age / NANOS_PER_MS;
      if (head.sequence > 0 && maxAgeMs > 0) head.position = await positionAt(events, Date.now() - maxAgeMs, signal);
    } else if (head.epoch !== events.epoch) {
      await markGap("the event feed was replaced", 0);
    } else if (await isRewound(events, head)) {
      await markGap("the event feed was rewound", await positionAt(events, head.last.storedAtMs, signal));
    }

    for await (const batch of events.tail(">", signal, { after: head.position })) {
      await member.confirm(signal);
      const writes: Promise<number>[] = [];
      for (const delivery of batch) {
        const missed = delivery.sequence - head.position - 1;
        if (missed > 0) writes.push(markGap("events expired before they were copied", delivery.sequence - 1, missed));
        writes.push(append(events.keyOf(delivery), delivery.data, delivery.sequence));
      }
      await Promise.all(writes);
      working();
      if (batch.at(-1)?.pending === 0) await pause(GATHER_MS, signal);
    }
  });
}

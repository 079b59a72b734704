import { cloudEvent, STRUCTURED } from "../events/cloud-event.ts";
import { supervise } from "../loops/supervise.ts";
import { pause } from "../loops/waiting.ts";
import { openHistory, type Retention } from "../nats/layout.ts";
import type { Stream } from "../nats/stream.ts";
import { CLUSTER } from "../nats/subjects.ts";
import type { Session } from "../session.ts";
import { CHAIN_HEADER, nextLink, SOURCE_HEADER } from "./chain.ts";

/** Nothing waits for history, so it is written in larger, cheaper batches. */
const GATHER_MS = 100;

/** How far HISTORY has got. It is read from the last record, so each event is copied once whatever crashes. */
export async function historyHead(
  history: Stream,
): Promise<{ sequence: number; link: string; epoch?: string; position: number }> {
  const last = await history.last(">");
  const header = (name: string): string => new RegExp(`^${name}: (\\S+)`, "m").exec(last?.headers ?? "")?.[1] ?? "";
  const [epoch, position = 0] = header(SOURCE_HEADER).split(":");
  const sequence = last?.sequence ?? (await history.info()).state.last_seq;
  return { sequence, link: header(CHAIN_HEADER), epoch: epoch || undefined, position: Number(position) };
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
      return append("gap", JSON.stringify(gap), position);
    }

    const { last_seq: end } = (await events.info()).state;
    await member.confirm(signal);
    if (head.epoch && head.epoch !== events.epoch) await markGap("the event feed was replaced", 0);
    else if (head.position > end) await markGap("the event feed was rewound", end);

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

import { AMEND_KEYS, GAP_KEY, gapEvent } from "../events/records.ts";
import { supervise } from "../loops/supervise.ts";
import { pause } from "../loops/waiting.ts";
import { JetStreamError } from "../nats/bus.ts";
import { openBaseline, openHistory, type Retention } from "../nats/layout.ts";
import { NANOS_PER_MS } from "../nats/pull.ts";
import type { Stream } from "../nats/stream.ts";
import type { Session } from "../session.ts";
import { Appender, historyHead, type Head, type NewRecord } from "./appender.ts";
import { BaselineKeeper } from "./baseline.ts";
import { Cataloguer } from "./catalogue.ts";

/** Nothing waits for history, so it is written in larger, cheaper batches. */
const GATHER_MS = 100;

/** Whether EVENTS has lost what was copied last. It may since have grown past that sequence again. */
async function isRewound(events: Stream, { position, last }: Head): Promise<boolean> {
  if (position > (await events.info()).state.last_seq) return true;
  if (!last || last.key === GAP_KEY) return false;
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
  const { events, state } = platform;

  await supervise("audit", telemetry, signal, async (working) => {
    const { bus } = events;
    // New limits are set only once what they remove has been folded.
    const existing = await openHistory(bus, "read").catch(JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND));
    const history = existing ?? (await openHistory(bus, "create", retention));
    const baseline = await openBaseline(bus, "create");
    await member.confirm(signal);
    const head = await historyHead(history);
    const appender = new Appender(history, head, events.epoch);
    const cataloguer = await Cataloguer.open({ history, baseline, state }, signal);
    const keeper = new BaselineKeeper({ history, baseline, state }, telemetry.log, retention);
    await keeper.keepAhead(0, signal);
    if (existing) await openHistory(bus, "read", retention);

    function gap(reason: string, position: number, missed?: number): NewRecord {
      telemetry.metrics.historyGaps.inc();
      telemetry.log.warn({ reason, missed }, "the audit log has a gap");
      const id = `${history.epoch}.${head.sequence}.${position}`;
      return { key: GAP_KEY, body: JSON.stringify(gapEvent(id, reason, missed)), position };
    }

    /** In portions, so that none pushes records out of a full log before they are folded. */
    async function append(records: NewRecord[]): Promise<void> {
      do {
        let bytes = 0;
        const over = records.findIndex(({ body }) => (bytes += body.length) > keeper.allowance);
        await keeper.keepAhead(bytes, signal);
        await appender.append(records.splice(0, over < 0 ? records.length : over + 1));
      } while (records.length > 0);
    }

    if (!head.last) {
      // All records have aged out, and the events that they came from must not be copied a second time.
      const maxAgeMs = (await history.info()).config.max_age / NANOS_PER_MS;
      if (head.sequence > 0 && maxAgeMs > 0) head.position = await positionAt(events, Date.now() - maxAgeMs, signal);
    } else if (head.epoch !== events.epoch) {
      await append([gap("the event feed was replaced", 0)]);
    } else if (await isRewound(events, head)) {
      await append([gap("the event feed was rewound", await positionAt(events, head.last.storedAtMs, signal))]);
    }

    for await (const batch of events.tail(">", signal, { after: head.position })) {
      await member.confirm(signal);
      const records: NewRecord[] = [];
      for (const delivery of batch) {
        const { sequence: position, data: body } = delivery;
        const missed = position - (records.at(-1) ?? head).position - 1;
        if (missed > 0) records.push(gap("events expired before they were copied", position - 1, missed));
        const key = events.keyOf(delivery);
        records.push({ key: key.startsWith(AMEND_KEYS) ? key.slice(AMEND_KEYS.length) : key, body, position });
      }
      await cataloguer.note(batch.map((delivery) => ({ key: events.keyOf(delivery), json: () => delivery.json() })));
      await append(records);
      working();
      if (batch.at(-1)?.pending === 0) await pause(GATHER_MS, signal);
    }
  });
}

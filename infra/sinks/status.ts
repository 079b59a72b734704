import { OBJECT_KEYS } from "../events/records.ts";
import { rosterKey, type Roster } from "../leases/roster.ts";
import type { Stream } from "../nats/stream.ts";
import { objectsOf } from "../state/checkpoint.ts";
import { DeadLetters } from "./dead-letters.ts";
import type { GapEvent } from "./events.ts";
import { ALL_CURSORS, parseCursorKey, sinksJob, slotOf, type SinkCursor } from "./records.ts";

export interface SinkStatus {
  name: string;
  /** It is no longer in the service, but has left dead letters. */
  removed?: true;
  replica?: string;
  /** Events that it has not read yet, before its selector and predicate. */
  lag: number;
  /** Objects whose delivery has failed and is being retried. */
  failing: number;
  error?: string;
  /** Those kept in NATS. */
  deadLetters: number;
  gaps: number;
  lastGap?: GapEvent["data"] & { time: string };
}

export async function readSinks(
  { control, events, records }: Record<"control" | "events" | "records", Stream>,
  service: string,
  alive: Pick<ReadonlySet<string>, "has">,
  signal: AbortSignal,
): Promise<SinkStatus[]> {
  const slots = (await control.get<Roster>(rosterKey(sinksJob(service))))?.value.slots ?? [];
  const letters = await new DeadLetters(control.bus, service).counts();
  const blank = (name: string): SinkStatus => ({
    name,
    lag: 0,
    failing: 0,
    deadLetters: letters.get(name) ?? 0,
    gaps: 0,
  });
  const sinks = new Map<string, SinkStatus>();
  for (const [key, { value: cursor }] of await records.entries<SinkCursor>(ALL_CURSORS, signal)) {
    const { sink: name, watch } = parseCursorKey(key);
    const sink = sinks.get(name) ?? blank(name);
    sinks.set(name, sink);
    const { holder } = slots[slotOf(name)] ?? {};
    if (holder && alive.has(holder)) sink.replica = holder;
    sink.lag += await events.countAfter(OBJECT_KEYS + objectsOf(watch), cursor.position, signal);
    const failing = Object.values(cursor.stragglers).filter(({ failures }) => failures);
    sink.failing += failing.length;
    sink.error ??= failing.find(({ error }) => error)?.error;
    if (!cursor.gaps) continue;
    const { count, last } = cursor.gaps;
    sink.gaps += count;
    if (last.time > (sink.lastGap?.time ?? "")) sink.lastGap = { ...last.data, time: last.time };
  }
  for (const name of letters.keys()) if (!sinks.has(name)) sinks.set(name, { ...blank(name), removed: true });
  return [...sinks.values()].sort((a, b) => a.name.localeCompare(b.name));
}

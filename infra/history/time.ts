import { HistoryError } from "./errors.ts";

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const DURATION_PART = /(\d+(?:\.\d+)?)(ms|[smhdw])/g;
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;

/** Reads RFC 3339, a date (its start, in UTC), how long ago such as `10m` or `1h30m`, or `now`. Gives milliseconds. */
export function parseTime(text: string, nowMs = Date.now()): number {
  const refuse = (why: string): HistoryError =>
    new HistoryError("bad-input", `${JSON.stringify(text.slice(0, 64))} ${why}`);
  const trimmed = text.trim();
  if (trimmed === "now") return nowMs;
  if (trimmed.length <= 64 && trimmed && !trimmed.replace(DURATION_PART, "")) {
    const parts = [...trimmed.matchAll(DURATION_PART)];
    const agoMs = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
    return Math.max(0, Math.round(nowMs - agoMs));
  }
  const [, date, clock, seconds = ":00", zone] = MOMENT.exec(trimmed.toUpperCase()) ?? [];
  if (!date) throw refuse("is no time; give one such as 2026-03-01T14:30:00Z, 2026-03-01, or 10m for ten minutes ago");
  if (clock && !zone) throw refuse('has no time zone; add "Z" for UTC, or an offset such as +02:00');
  const timeMs = Date.parse(`${date}T${clock ?? "00:00"}${seconds}${zone ?? "Z"}`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(timeMs) || !isoTime(Date.parse(date)).startsWith(date)) throw refuse("is not in the calendar");
  return timeMs;
}

export function isoTime(timeMs: number): string {
  return new Date(timeMs).toISOString();
}

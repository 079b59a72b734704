import { expect, test } from "vitest";
import { parseTime } from "./time.ts";

const NOW = Date.parse("2026-03-10T12:00:00Z");

test.for([
  ["now", "2026-03-10T12:00:00Z"],
  ["10m", "2026-03-10T11:50:00Z"],
  ["1h30m", "2026-03-10T10:30:00Z"],
  ["1.5d", "2026-03-09T00:00:00Z"],
  ["250ms", "2026-03-10T11:59:59.750Z"],
  ["2026-03-01", "2026-03-01T00:00:00Z"],
  ["2026-03-01t14:30:00.123456789z", "2026-03-01T14:30:00.123Z"],
  ["2026-03-01 14:30+02:00", "2026-03-01T12:30:00Z"],
])("%s is %s", ([text, time]) => expect(parseTime(text!, NOW)).toBe(Date.parse(time!)));

test.for([
  ["", "is no time"],
  ["10", "is no time"],
  ["-5m", "is no time"],
  ["yesterday", "is no time"],
  ["2026-03-01T14:30:00", "has no time zone"],
  ["2026-02-30", "is not in the calendar"],
  ["2026-13-01", "is not in the calendar"],
  ["2026-03-01T25:00:00Z", "is not in the calendar"],
])("%j %s", ([text, message]) => expect(() => parseTime(text!, NOW)).toThrow(message));

import { DeclarationError, messageOf, type Reconciler } from "../../shared/index.ts";

/** The times of one schedule, in milliseconds since 1970. */
export interface Cron {
  /** The expression and its time zone. */
  text: string;
  /** The first tick later than a time. */
  after(time: number): number;
  /** The last tick at a time or before it. */
  upTo(time: number): number;
}

/** Undefined for a function without a schedule, which does not load the library. */
export async function cronOf({
  schedule,
  timeZone = "UTC",
}: Pick<Reconciler, "schedule" | "timeZone">): Promise<Cron | undefined> {
  if (schedule === undefined) return undefined;
  const croner = await import("croner");
  const refuse = (problem: string): never => {
    throw new DeclarationError(
      `the schedule ${JSON.stringify(schedule)} ${problem}; expected minute, hour, day, month and weekday, such as "0 3 * * *"`,
    );
  };
  try {
    new Intl.DateTimeFormat("en", { timeZone });
  } catch {
    throw new DeclarationError(`unknown time zone ${JSON.stringify(timeZone)}; expected one such as "Europe/Berlin"`);
  }
  // The library would take it for a date.
  if (schedule.includes(":")) refuse("is not a cron expression");
  // With this rule "30 2,14 * * *", like "30 2 * * *", is neither skipped nor repeated when the clocks change.
  const options = { timezone: timeZone, mode: "5-or-6-parts", fixedTimeRule: "no-wildcard" } as const;
  const pattern = (() => {
    try {
      return new croner.Cron(schedule, options);
    } catch (error) {
      return refuse(`is not valid (${messageOf(error).replace(/^CronPattern: |\.$/g, "")})`);
    }
  })();
  if (!pattern.nextRun()) refuse("never comes");

  // All keys of a function ask the same at the same time, and an answer takes long in a time zone.
  let ahead = { from: Infinity, tick: -Infinity };
  let behind = { tick: Infinity, until: -Infinity };
  function after(time: number): number {
    if (time < ahead.from || time >= ahead.tick) {
      ahead = { from: time, tick: pattern.nextRun(new Date(time))?.getTime() ?? Infinity };
    }
    return ahead.tick;
  }
  function upTo(time: number): number {
    if (time < behind.tick || time >= behind.until) {
      const [tick] = pattern.previousRuns(1, new Date((Math.floor(time / 1000) + 1) * 1000));
      behind = { tick: tick?.getTime() ?? -Infinity, until: after(time) };
    }
    return behind.tick;
  }
  return { text: `${schedule.trim().replace(/\s+/g, " ")} ${timeZone}`, after, upTo };
}

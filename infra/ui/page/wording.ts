import type { VersionEntry } from "../../history/index.ts";

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
] as const;

export function duration(ms: number): string {
  const [unit, size] = UNITS.find(([, least]) => ms >= least) ?? ["ms", 1];
  return `${Math.round(ms / size)} ${unit}`;
}

export function relative(time: string): string {
  const ms = Date.parse(time) - Date.now();
  return Math.abs(ms) < 1000 ? "now" : ms < 0 ? `${duration(-ms)} ago` : `in ${duration(ms)}`;
}

export function clock(time: string): string {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? {} : ({ month: "short", day: "numeric" } as const);
  const parts = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" } as const;
  return date.toLocaleString(undefined, { ...day, ...parts });
}

export function counted(amount: number, noun: string): string {
  return `${amount.toLocaleString()} ${noun}${amount === 1 ? "" : "s"}`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A function's field manager is shown as the function's name. */
export function managerName(manager: string): string {
  return /^watchbill\/([^/]+\/[^/]+)/.exec(manager)?.[1] ?? manager;
}

/** Undefined where the records do not tell. */
export function writerOf({ writer: { managers, user, function: fn } }: VersionEntry): string | undefined {
  const tools = [...new Set([...managers.map(managerName), ...(fn ? [fn] : [])])].join(", ");
  return (user && tools ? `${user} with ${tools}` : (user ?? tools)) || undefined;
}

export function fieldsOf({ type, changes }: VersionEntry): string {
  const [first] = changes;
  if (type !== "updated" || !first) return "";
  return changes.length > 1 ? `${first.path} +${changes.length - 1}` : first.path;
}

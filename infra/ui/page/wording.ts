import type { FieldChange, VersionEntry } from "../../history/index.ts";

/** Tools keep a copy or a hash of the rest of the object here. */
const DERIVED = /^metadata\.annotations\["(kubectl\.kubernetes\.io\/last-applied|[^/]*\.watchbill\.dev\/)/;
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

/** The fields that say what happened, with metadata last, and those that only repeat it. */
export function byInterest(changes: FieldChange[]): { telling: FieldChange[]; derived: FieldChange[] } {
  const isDerived = ({ path }: FieldChange): boolean => DERIVED.test(path);
  if (changes.every(isDerived)) return { telling: changes, derived: [] };
  const rank = ({ path }: FieldChange): number => Number(path.startsWith("metadata"));
  const telling = changes.filter((change) => !isDerived(change)).sort((a, b) => rank(a) - rank(b));
  return { telling, derived: changes.filter(isDerived) };
}

export function fieldsOf({ type, changes }: VersionEntry): string {
  const [first, ...others] = byInterest(changes).telling;
  if (type !== "updated" || !first) return "";
  return others.length > 0 ? `${first.path} and ${others.length} more` : first.path;
}

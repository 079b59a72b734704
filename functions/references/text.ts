import { formatKey, type Key } from "watchbill";

const LONGEST_QUOTE = 320;

/** Cuts text that comes from an object down to what a message can carry. */
export function brief(text: string, longest: number = LONGEST_QUOTE): string {
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}

/** `Secret shop/db`. */
export function describe(kind: string, key: Key): string {
  return brief(`${kind} ${formatKey(key)}`);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

let collator: Intl.Collator | undefined;

/** Puts `volumes[2]` before `volumes[10]`. */
export function inReadingOrder(a: string, b: string): number {
  return (collator ??= new Intl.Collator("en", { numeric: true })).compare(a, b);
}

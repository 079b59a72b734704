import type { Mask } from "../secrets/mask.ts";
import type { Verdict } from "./review.ts";

const LONGEST_TEXT = 2000;
/** Mutators see a name before its length is checked, and a record too large for NATS would hold up all others. */
const LONGEST_ITEM = 256;
export const MOST_ITEMS = 50;

/** What the audit log may hold of a verdict. */
export interface RecordedVerdict extends Omit<Verdict, "patch"> {
  /** The paths that a mutator changed, without their values. */
  patched?: string[];
}

export function forRecord({ outcome, allowed, message, warnings, patch }: Verdict, mask: Mask): RecordedVerdict {
  const safe = (text: string): string => clip(mask.text(text));
  return {
    outcome,
    allowed,
    message: message && mask.text(message).slice(0, LONGEST_TEXT),
    warnings: warnings.slice(0, MOST_ITEMS).map(safe),
    patched: patch?.slice(0, MOST_ITEMS).map(({ path }) => safe(path)),
  };
}

export function clip(text: string): string {
  return String(text).slice(0, LONGEST_ITEM);
}

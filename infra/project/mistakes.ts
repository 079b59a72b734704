import { relative } from "node:path";
import { closestMatch } from "leven";
import { ProjectError } from "./service.ts";

/** A place in a file. Lines and columns count from 1. */
export interface Place {
  file: string;
  line?: number;
  column?: number;
}

/** The keys and list positions that lead to a value. */
export type Path = readonly PropertyKey[];

export interface Mistake extends Place {
  path?: Path;
  message: string;
}

const MAX_SHOWN = 50;

/** One error that lists every mistake, in the order of the files. */
export function projectError(mistakes: readonly Mistake[]): ProjectError {
  const ordered = mistakes.toSorted(
    (a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0) || (a.column ?? 0) - (b.column ?? 0),
  );
  const lines = new Set(ordered.slice(0, MAX_SHOWN).map(formatMistake));
  const hidden = ordered.length - MAX_SHOWN;
  return new ProjectError([...lines, ...(hidden > 0 ? [`and ${hidden} more`] : [])].join("\n"));
}

export function throwIfAny(mistakes: readonly Mistake[]): void {
  if (mistakes.length > 0) throw projectError(mistakes);
}

/** `file:line:column`, with the file relative to the working directory if it lies under it. */
export function formatPlace({ file, line, column }: Place): string {
  const near = relative(process.cwd(), file);
  return [near === "" || near.startsWith("..") ? file : near, line, column].filter(Boolean).join(":");
}

function formatMistake({ path = [], message, ...place }: Mistake): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`));
  return [formatPlace(place), steps.join("").replace(/^\./, ""), message].filter(Boolean).join(": ");
}

/** Names the choice that a wrong word is close to, or else all of them. */
export function suggest(word: string, choices: readonly string[]): string {
  const close = closestMatch(word.toLowerCase(), choices, { maxDistance: word.length > 4 ? 2 : 1 });
  return close ? `did you mean "${close}"?` : `expected one of: ${choices.join(", ")}`;
}

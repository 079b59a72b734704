import { escaped, printable, styled } from "../cli/terminal.ts";
import { duration, type Entry } from "./wording.ts";

/** A function's lines that are alike are folded beyond this many in a row. */
const SHOWN_OF_BURST = 3;
const BURST_ENDS_AFTER_MS = 1000;
/** What has been folded is summed up at least this often. */
const SUM_UP_EVERY_MS = 10_000;
const REMIND_EVERY_MS = 60_000;
const MOST_REMEMBERED = 10_000;
const MOST_ERROR_LINES = 6;
const COLOURS = { quiet: "dim", good: "green", notice: "yellow", bad: "red" } as const;

interface Burst {
  count: number;
  folded: number;
  /** When the first of those was folded. */
  since: number;
  timer?: NodeJS.Timeout;
}

/** Prints a line for each entry, but folds what would drown the rest. Every line is safe for a terminal. */
export class Printer {
  readonly #bursts = new Map<string, Burst>();
  /** By function and key. */
  readonly #failing = new Map<string, { error: string; times: number; shownAt: number }>();
  readonly #said = new Set<string>();

  constructor(private readonly write: (line: string) => void) {}

  /** New code starts afresh: its failures are news, even if they read the same. */
  forget(): void {
    this.#failing.clear();
    this.#said.clear();
    for (const burst of this.#bursts.values()) burst.count = 0;
  }

  entry(entry: Entry, frames: string[] = []): void {
    const { at, function: name, key, story, tone, ms, error } = entry;
    const times = this.#timesFailed(entry);
    if (times === undefined) return;
    const isNewFailure = error !== undefined && this.#isNew(`${name} ${gistOf(entry)} ${frames.join()}`);
    if (this.#folds(entry, isNewFailure)) return;
    const outcome = styled(COLOURS[tone], printable(times > 1 ? `${entry.outcome} (${times} times)` : entry.outcome));
    const took = ms === undefined ? "" : styled("dim", duration(ms));
    this.#line(at, name, key, tone === "quiet" ? styled("dim", printable(story)) : printable(story), outcome, took);
    if (error === undefined) return;
    this.#details(error.split("\n").slice(0, MOST_ERROR_LINES), COLOURS[tone]);
    if (isNewFailure) this.#details(frames, "dim");
  }

  log(at: Date, level: string, name: string, key: string, text: string, frames: string[]): void {
    const colour = level === "warn" ? "yellow" : level === "error" ? "red" : "dim";
    this.#line(at, name, key, `${styled(colour, `${printable(level)}:`)} ${printable(text)}`);
    this.#details(frames, "dim");
  }

  /** What a function prints by itself, which may hold any text from an object. */
  output(line: string): void {
    this.write(escaped(line));
  }

  /** Once for each version of the code. */
  advice(name: string, advice: string): void {
    if (this.#isNew(`${name} ${advice}`))
      this.#line(new Date(), name, "", styled("cyan", printable(`lacks a right; ${advice}`)));
  }

  /** What `dev` itself has to say. */
  news(text: string, isMistake = false): void {
    const [first = "", ...rest] = text.split("\n").map((line) => styled(isMistake ? "red" : "bold", printable(line)));
    this.#line(new Date(), "", "", first);
    for (const line of rest) this.write(`          ${line}`);
  }

  /** How often the key has failed like this in a row, or undefined if that need not be said again yet. */
  #timesFailed(entry: Entry): number | undefined {
    const { function: name, key, error, isAnswer } = entry;
    const id = `${name} ${key}`;
    if (error === undefined) return (this.#failing.delete(id), 0);
    const last = this.#failing.get(id);
    const gist = gistOf(entry);
    if (last?.error !== gist || isAnswer) {
      if (this.#failing.size >= MOST_REMEMBERED) this.#failing.clear();
      this.#failing.set(id, { error: gist, times: 1, shownAt: Date.now() });
      return 1;
    }
    last.times++;
    if (Date.now() - last.shownAt < REMIND_EVERY_MS) return undefined;
    last.shownAt = Date.now();
    return last.times;
  }

  /** Runs that wrote are never folded, and neither is a failure unlike all that have been shown. */
  #folds({ function: name, tone, outcome }: Entry, isNewFailure: boolean): boolean {
    if (tone === "good") return false;
    const what = tone === "quiet" ? "with no writes" : `that ended "${outcome.split(",")[0]}"`;
    const id = `${name} ${what}`;
    const burst = this.#bursts.get(id) ?? { count: 0, folded: 0, since: 0 };
    this.#bursts.set(id, burst);
    const sumUp = (): void => {
      if (burst.folded > 0) this.#line(new Date(), name, "", styled("dim", `… and ${burst.folded} more ${what}`));
      burst.folded = 0;
    };
    clearTimeout(burst.timer);
    burst.timer = setTimeout(() => (sumUp(), this.#bursts.delete(id)), BURST_ENDS_AFTER_MS).unref();
    if (++burst.count <= SHOWN_OF_BURST || isNewFailure) return false;
    if (burst.folded++ === 0) burst.since = Date.now();
    if (Date.now() - burst.since >= SUM_UP_EVERY_MS) sumUp();
    return true;
  }

  #isNew(text: string): boolean {
    if (this.#said.size >= MOST_REMEMBERED) this.#said.clear();
    return this.#said.size < this.#said.add(text).size;
  }

  #line(at: Date, name: string, key: string, ...rest: string[]): void {
    const start = [
      styled("dim", at.toTimeString().slice(0, 8)),
      name && styled("bold", printable(name)),
      printable(key),
    ];
    this.write([...start, ...rest].filter(Boolean).join("  "));
  }

  #details(lines: string[], style: Parameters<typeof styled>[0]): void {
    for (const line of lines) this.write(`          ${styled(style, printable(line))}`);
  }
}

/** An error without what differs each time that it is thrown: the key's names, times and ids. */
function gistOf({ key, error = "" }: Entry): string {
  const names = key.split("/");
  const words = error.split(/[^\w-]+/).filter((word) => !/\d|^[a-f-]{4,}$/.test(word) && !names.includes(word));
  return words.join(" ");
}

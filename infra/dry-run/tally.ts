import { formatKey, type Key } from "../../shared/index.ts";
import { canonical } from "../../shared/json.ts";
import type { ReadRecord } from "../host/protocol.ts";
import { digest } from "../nats/subjects.ts";
import type { Finding } from "./findings.ts";

/** Times and UIDs are made anew by each run. */
const FRESH = /\d{4}-\d\d-\d\dT[\d:.]+Z|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

/** `settled`: the key had findings, and has none now. */
export type News = Finding | { type: "settled" };

export interface FunctionSummary extends Record<Column, number> {
  function: string;
  keys: number;
  differing: number;
}

type Column = "create" | "update" | "delete" | "other" | "failure";

interface Noted {
  column: Column;
  /** Of all that it says. */
  content: string;
  /** Of the same without the fields' values. */
  shape: string;
}

/** A run beside the key's last one. */
interface Comparison {
  news: News[];
  /** How many runs in a row have read the same versions as the one before. */
  repeats: number;
}

interface KeyState {
  inputs: string;
  noted: Noted[];
  repeats: number;
}

/** What each key's latest run would have done. Nothing is stored in the cluster, so every run would do it again. */
export class Tally {
  readonly #functions: Map<string, Map<string, KeyState>>;

  constructor(functions: readonly string[]) {
    this.#functions = new Map(functions.map((name) => [name, new Map<string, KeyState>()]));
  }

  note(fn: string, key: Key, reads: ReadRecord[], findings: Finding[]): Comparison {
    const keys = this.#functions.get(fn)!;
    const last = keys.get(formatKey(key));
    const inputs = fingerprint([...new Set(reads.map((read) => canonical({ ...read, live: null })))].sort());
    const noted = findings.map(notedOf);
    const isSameState = last?.inputs === inputs;
    // On the same objects, other values can only come from chance or the clock.
    const measure = isSameState ? "shape" : "content";
    const known = new Set(last?.noted.map((one) => one[measure]));
    const news: News[] = findings.filter((_, at) => known.size < known.add(noted[at]![measure]).size);
    if (findings.length === 0 && last?.noted.length) news.push({ type: "settled" });
    const repeats = isSameState ? last.repeats + 1 : 0;
    keys.set(formatKey(key), { inputs, noted, repeats });
    return { news, repeats };
  }

  /** For a key whose object is gone. */
  forget(fn: string, key: Key): void {
    this.#functions.get(fn)?.delete(formatKey(key));
  }

  summary(): FunctionSummary[] {
    return [...this.#functions].map(([name, keys]) => {
      const differing = [...keys.values()].filter(({ noted }) => noted.length > 0);
      const counts = { create: 0, update: 0, delete: 0, other: 0, failure: 0 };
      for (const { column } of differing.flatMap(({ noted }) => noted)) counts[column]++;
      return { function: name, keys: keys.size, differing: differing.length, ...counts };
    });
  }
}

function notedOf(finding: Finding): Noted {
  const content = fingerprint(finding);
  if (finding.type !== "write")
    return { column: finding.type === "failure" ? "failure" : "other", content, shape: content };
  const shape = fingerprint({ ...finding, changes: finding.changes.map(({ path }) => path) });
  return { column: finding.verb === "status" ? "update" : finding.verb, content, shape };
}

function fingerprint(value: unknown): string {
  return digest(JSON.stringify(value).replace(FRESH, ""));
}

import type { Outcome, WriteRecord } from "../host/protocol.ts";
import type { LogLine } from "./surroundings.ts";

/** One request of a function to change an object. */
export interface Write {
  verb: WriteRecord["verb"];
  kind: string;
  /** `namespace/name`, or `name`. */
  key: string;
  /** What was sent, without its preconditions. */
  body: Record<string, unknown>;
  /** The API server's reason, such as `Conflict`, if it refused. */
  refused?: string;
}

export interface KeyName {
  function: string;
  key: string;
}

export interface Run extends KeyName {
  outcome: Exclude<Outcome, "postponed" | "lost">;
  error?: string;
  requeueAfter?: number;
  writes: Write[];
  /** The Kubernetes Events that it recorded. */
  events: { type: string; reason: string; message: string }[];
  logs: LogLine[];
}

/** What happened on the way to rest. */
export interface Activity {
  runs: Run[];
  /** Of all those runs, in order. */
  writes: Write[];
}

export interface RestOptions {
  /** Otherwise a key whose last run failed is an error. */
  allowFailures?: boolean;
}

/** A timer or retry that is due within this time is work to wait for. */
export const SOON_MS = 1000;
const MOST_LISTED = 20;

export function formatWrite({ verb, kind, key }: Write): string {
  return `${verb} ${kind} ${key}`;
}

/** A heading, and indented lines under it. */
export function listed(heading: string, lines: readonly string[]): string {
  const more = lines.length > MOST_LISTED ? [`and ${lines.length - MOST_LISTED} more`] : [];
  return [heading, ...lines.slice(0, MOST_LISTED), ...more].map((line) => line.replaceAll("\n", "\n  ")).join("\n  ");
}

export function failingKeysError(failing: readonly (KeyName & { error?: string })[]): Error {
  const heading = `${failing.length === 1 ? "a key is" : `${failing.length} keys are`} failing (if that is expected, pass { allowFailures: true }):`;
  return new Error(
    listed(
      heading,
      failing.map(({ function: name, key, error }) => `${name} ${key}: ${error}`),
    ),
  );
}

import { groupBy, type Violation } from "./checker/history.ts";

const MOST_EVIDENCE = 8;
const LONGEST_EVIDENCE = 700;
const TIMES = ["answered", "began", "asked"];

export interface Outcome {
  seed: number;
  /** Removed unless something was found. */
  directory: string;
  /** The kind of each fault that was caused. */
  injected: string[];
  violations: (Violation & { group: number })[];
  /** Crashes of NATS, etcd or the API server, and what NATS says is wrong with itself. */
  serverFaults: string[];
  extent?: Record<"runs" | "writes" | "jobs" | "states" | "done" | "refused", number>;
}

/** With times as the logs have them. */
export function describe({ rule, what, evidence = [] }: Violation) {
  const readable = (field: string, value: unknown) => {
    if (TIMES.includes(field)) return new Date(value as number).toISOString().slice(11, 23);
    return field === "managedFields" ? undefined : value;
  };
  const lines = evidence.slice(0, MOST_EVIDENCE).map((one) => JSON.stringify(one, readable).slice(0, LONGEST_EVIDENCE));
  if (evidence.length > lines.length) lines.push(`and ${evidence.length - lines.length} more`);
  return [`VIOLATION ${rule}: ${what}`, ...lines].join("\n    ");
}

export function summarize({ seed, directory, injected, violations, serverFaults, extent }: Outcome) {
  const lines = ["| Fault | Count |", "| --- | --- |"];
  for (const same of groupBy(injected.toSorted(), (kind) => kind)) lines.push(`| ${same[0]} | ${same.length} |`);
  lines.push(`| all | ${injected.length} |`, "");
  if (extent) {
    lines.push(
      `The load made ${extent.done} changes, and ${extent.refused} more were refused.`,
      `Checked: ${extent.writes} writes of ${extent.runs} runs, ${extent.jobs} starts of Jobs, ${extent.states} watched states.`,
    );
  }
  for (const same of groupBy(violations, ({ rule }) => rule)) {
    lines.push(`${same[0]!.rule}: ${same.length} violations, the first in group ${same[0]!.group}: ${same[0]!.what}`);
  }
  lines.push(...serverFaults.map((problem) => `A server's own fault in ${problem}`));
  if (violations.length === 0) lines.push(`Seed ${seed}: no violation.`);
  if (violations.length + serverFaults.length > 0) lines.push(`The schedule, logs and stores are in ${directory}`);
  return lines.join("\n");
}

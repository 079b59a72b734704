import { fileURLToPath } from "node:url";
import { formatKey } from "../../shared/index.ts";
import type { VerdictRecord } from "../admission/verdict-log.ts";
import type { RunRecord } from "../dispatcher/run-record.ts";
import type { Cause } from "../dispatcher/work.ts";
import { hasEffect, type WriteRecord } from "../host/protocol.ts";
import { kindIn } from "../nats/subjects.ts";
import { formatPlace } from "../project/mistakes.ts";

const MOST_LISTED = 4;
const MOST_FRAMES = 5;

const WRITES: Record<WriteRecord["verb"], string> = {
  create: "created",
  apply: "updated",
  patch: "patched",
  status: "set status of",
  delete: "deleted",
};

const WAKERS: Record<string, string> = { sweep: "new code", requeue: "timer", takeover: "restart" };

/** One thing that a function did. */
export interface Entry {
  at: Date;
  function: string;
  key: string;
  /** What woke it, and what it wrote. */
  story: string;
  outcome: string;
  /** `quiet`: nothing came of it. `notice`: worth a look, but no fault. */
  tone: "quiet" | "good" | "notice" | "bad";
  ms?: number;
  error?: string;
  /** Someone has just changed something, and waits to see what comes of it. */
  isAnswer?: boolean;
}

export function describeRun(run: RunRecord): Entry {
  const writes = run.writes.filter(hasEffect);
  const again = run.requeueAfter === undefined ? "" : `, again in ${duration(run.requeueAfter)}`;
  const failed = run.outcome === "conflict" ? "notice" : "bad";
  const wrote = writes.length > 0 ? listed(writes.map((write) => describeWrite(write, run))) : "no writes";
  return {
    at: new Date(run.startedAt),
    function: run.function,
    key: formatKey(run.key),
    story: `${listed(run.causes.map(describeCause))} → ${wrote}`,
    // Only a clean-up writes in a run that finds nothing to reconcile.
    outcome: (run.outcome === "gone" && writes.length > 0 ? "cleaned up" : run.outcome) + again,
    tone: run.error !== undefined ? failed : writes.length > 0 ? "good" : "quiet",
    ms: run.durationMs,
    error: run.error,
    isAnswer: run.causes.some((cause) => cause.type === "event" && cause.edited),
  };
}

/** Undefined for a request that was let through as it came. */
export function describeVerdict(verdict: VerdictRecord, at: Date): Entry | undefined {
  const { outcome, allowed, message, warnings, patched = [], operation, kind, dryRun, user } = verdict;
  const effects = [
    ...(patched.length > 0 ? [`set ${listed(patched)}`] : []),
    ...warnings.filter((warning) => warning !== message).map((warning) => `warned: ${warning}`),
  ];
  if (outcome === "allowed" && effects.length === 0) return undefined;
  const asked = `${operation.toLowerCase()} ${kind}${dryRun ? " (dry run)" : ""} by ${user.username}`;
  return {
    at,
    function: verdict.function,
    key: formatKey(verdict.key),
    story: effects.length > 0 ? `${asked} → ${listed(effects)}` : asked,
    outcome: outcome === "error" ? `error, so ${allowed ? "allowed" : "denied"}` : outcome,
    tone: ({ allowed: "good", denied: "notice", error: "bad" } as const)[outcome],
    error: message,
    isAnswer: !user.username.startsWith("system:"),
  };
}

/** The frames of a stack that lie in these files. */
export function framesIn(stack: string, files: ReadonlySet<string>): string[] {
  const frames = stack.split("\n").flatMap((frame) => {
    const [, name, where = "", line, column] =
      /^\s+at (?:async )?(?:([^/]*?) \()?((?:file:\/\/)?\/.*):(\d+):(\d+)\)?$/.exec(frame) ?? [];
    const file = where.startsWith("file:///") && !/%(?![0-9A-F]{2})|%2F/i.test(where) ? fileURLToPath(where) : where;
    if (!files.has(file)) return [];
    const place = formatPlace({ file, line: Number(line), column: Number(column) });
    return name ? `at ${name.replace(/^Object\./, "")} (${place})` : `at ${place}`;
  });
  return frames.slice(0, MOST_FRAMES);
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  const [size, unit] = ms < 120_000 ? [1000, "s"] : ms < 7_200_000 ? [60_000, "min"] : [3_600_000, "h"];
  return `${Number((ms / size).toFixed(1))} ${unit}`;
}

/** Each once, and not too many. */
export function listed(items: string[]): string {
  const all = [...new Set(items)];
  const rest = all.length - MOST_LISTED;
  return rest > 1 ? `${all.slice(0, MOST_LISTED).join(", ")} and ${rest} more` : all.join(", ");
}

function describeCause(cause: Cause): string {
  if (cause.type !== "event") return WAKERS[cause.type] ?? cause.type;
  return `${kindIn(cause.object)} ${/:(created|deleted)\b/.exec(cause.transition)?.[1] ?? "changed"}`;
}

function describeWrite({ verb, object, key, effect }: WriteRecord, run: RunRecord): string {
  const isOwnName = formatKey(key) === formatKey(run.key);
  const name = isOwnName ? "" : ` ${key.namespace === run.key.namespace ? key.name : formatKey(key)}`;
  const kind = kindIn(object);
  const what = verb === "status" && isOwnName ? "set status" : `${WRITES[verb]} ${kind}${kind === "Event" ? "" : name}`;
  return effect === "unknown" ? `perhaps ${what}` : what;
}

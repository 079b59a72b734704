import { formatKey, messageOf, type Key } from "../../shared/index.ts";
import type { ObjectEvent } from "../events/object-event.ts";
import { HistoryError } from "../history/errors.ts";
import { filterOf, type Scope } from "../history/changes.ts";
import { objectIdOf, resolveKind, type KnownKind } from "../history/kinds.ts";
import { latestOf, openLog, type HistoryLog, type Period } from "../history/log.ts";
import { isoTime, parseTime } from "../history/time.ts";
import { createController } from "../loops/waiting.ts";
import { token } from "../nats/subjects.ts";
import { printable } from "./terminal.ts";
import { withBus } from "./with-bus.ts";

/** A clock that is a little ahead of this machine's is no mistake. */
const CLOCK_SLACK_MS = 5000;

/** `KIND`, `KIND/NAME` or `KIND NAME`. */
export type Words = [kind: string | undefined, name: string | undefined];

export interface ScopeFlags {
  namespace?: string;
  allNamespaces?: boolean;
}

export interface Target {
  kind: KnownKind;
  key: Key;
  objectId: string;
  /** Such as `ConfigMap shop/settings`. */
  label: string;
}

/** Runs a command on the log at NATS_URL. */
export async function withLog(use: (log: HistoryLog, signal: AbortSignal) => Promise<void>): Promise<void> {
  await withBus(async (bus) => use(await openLog(bus), createController().signal));
}

export function warn(text: string): void {
  console.error(printable(text));
}

/** A time that has come. */
export function pastTime(flag: string, text: string): number {
  const timeMs = timeOf(flag, text);
  if (timeMs > Date.now() + CLOCK_SLACK_MS) throw new Error(`${flag} ${isoTime(timeMs)} is in the future`);
  return timeMs;
}

export function periodOf({ since, until }: { since?: string; until?: string }): Period {
  const sinceMs = since === undefined ? undefined : pastTime("--since", since);
  const untilMs = until === undefined ? undefined : timeOf("--until", until);
  if ((sinceMs ?? -Infinity) > (untilMs ?? Infinity)) throw new Error("--since is later than --until");
  return { sinceMs, untilMs };
}

function timeOf(flag: string, text: string): number {
  try {
    return parseTime(text);
  } catch (cause) {
    throw new Error(`${flag} ${printable(messageOf(cause))}`, { cause });
  }
}

export async function scopeOf(log: HistoryLog, [first, second]: Words, flags: ScopeFlags): Promise<Scope> {
  const [kindName, name = second, ...rest] = first?.split("/") ?? [];
  if (kindName === "" || name === "" || rest.length > 0 || (second !== undefined && first?.includes("/"))) {
    throw new HistoryError("bad-input", "name an object as KIND/NAME, and its namespace with -n");
  }
  const kind = kindName === undefined ? undefined : await resolveKind(log, kindName);
  if (name && flags.allNamespaces && kind?.namespaced) {
    throw new HistoryError("bad-input", "an object cannot be named across all namespaces; give its namespace with -n");
  }
  const isEverywhere = flags.allNamespaces || kind?.namespaced === false;
  return { kind, name, namespace: isEverywhere ? undefined : flags.namespace || "default" };
}

/** The one object that a scope names, if it does. */
export function targetOf({ kind, namespace, name }: Scope): Target | undefined {
  if (!kind || !name) return undefined;
  const key = namespace ? { namespace, name } : { name };
  return { kind, key, objectId: objectIdOf(kind, key), label: `${kind.kind} ${formatKey(key)}` };
}

/** For an object of which nothing is known. The usual reason is the wrong namespace. */
export async function unknownObject(log: HistoryLog, { kind, key, label }: Target): Promise<HistoryError> {
  const elsewhere =
    (await latestOf<ObjectEvent>(log.streams.state, `${kind.watch}.*.${token(key.name)}`)) ??
    (await latestOf<ObjectEvent>(log.streams.history, filterOf({ kind, name: key.name })));
  const hint = elsewhere?.namespace ? `; there is one with -n ${elsewhere.namespace}` : "";
  const reach = log.trimmed ? `, which reaches back to ${log.since}` : "";
  return new HistoryError("not-found", `${label} is not in the audit log${reach}${hint}`);
}

export function inNamespace({ namespace }: Scope): string {
  return namespace ? ` in the namespace ${namespace}` : "";
}

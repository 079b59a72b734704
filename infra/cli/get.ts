import { formatKey, parseApiVersion } from "../../shared/index.ts";
import { HistoryError } from "../history/errors.ts";
import type { HistoryLog } from "../history/log.ts";
import { INCOMPLETE_LABEL, manifestOf } from "../history/manifest.ts";
import { kindAt, objectAt, type Snapshot } from "../history/past.ts";
import { isoTime } from "../history/time.ts";
import { timeline } from "../history/timeline.ts";
import {
  inNamespace,
  pastTime,
  scopeOf,
  targetOf,
  unknownObject,
  warn,
  withLog,
  type ScopeFlags,
  type Target,
  type Words,
} from "./audit-session.ts";
import { jsonText, print, printable } from "./terminal.ts";

const MOST_WARNINGS = 20;
const LACKS = {
  "metadata-only": "only its metadata is recorded",
  "too-large": "it was too large to record",
  redacted: "some of its data is secret or was erased",
};

export interface GetFlags extends ScopeFlags {
  at: string;
  raw?: boolean;
  output?: "yaml" | "json" | "name";
}

export async function get(words: Words, flags: GetFlags): Promise<void> {
  const { raw, output = "yaml" } = flags;
  const timeMs = pastTime("--at", flags.at);
  await withLog(async (log, signal) => {
    const scope = await scopeOf(log, words, flags);
    const target = targetOf(scope);
    const snapshots = target
      ? [(await objectAt(log, target.objectId, timeMs)) ?? (await refuse(log, target, timeMs))]
      : await kindAt(log, { watch: scope.kind?.watch ?? "", namespace: scope.namespace }, timeMs, signal);

    const warnings = snapshots.flatMap((snapshot) => warningsOf(snapshot, !raw && output !== "name"));
    for (const warning of warnings.slice(0, MOST_WARNINGS)) warn(`Warning: ${warning}`);
    if (warnings.length > MOST_WARNINGS) warn(`Warning: and ${warnings.length - MOST_WARNINGS} more.`);
    if (snapshots.length === 0) warn(`No ${scope.kind?.plural} existed${inNamespace(scope)} at ${isoTime(timeMs)}.`);

    const shown = (snapshot: Snapshot): object => (raw ? snapshot.object : manifestOf(snapshot));
    if (output === "json") {
      const items = snapshots.map(shown);
      return print(jsonText(target ? items[0] : { apiVersion: "v1", kind: "List", items }));
    }
    const yamlOf = output === "yaml" && (await import("./yaml-text.ts")).yamlOf;
    for (const [index, snapshot] of snapshots.entries()) {
      await print(yamlOf ? (index > 0 ? "---\n" : "") + yamlOf(shown(snapshot)) : `${nameOf(snapshot)}\n`);
    }
  });
}

function nameOf({ object: { apiVersion, kind, metadata } }: Snapshot): string {
  const group = parseApiVersion(apiVersion)?.group;
  return printable(`${kind.toLowerCase()}${group ? `.${group}` : ""}/${metadata.name}`);
}

function warningsOf({ object, doubt, incomplete }: Snapshot, isLabelled: boolean): string[] {
  const label = `${object.kind} ${formatKey(object.metadata)}`;
  const guard = isLabelled ? `; the label ${INCOMPLETE_LABEL} keeps it from being applied` : "";
  return [
    ...(doubt ? [`${label} may have been different: ${doubt}.`] : []),
    ...(incomplete ? [`${label} is incomplete: ${LACKS[incomplete]}${guard}.`] : []),
  ];
}

/** Says when the object did exist. */
async function refuse(log: HistoryLog, target: Target, timeMs: number): Promise<never> {
  const earlier = await timeline(log, target.objectId, { untilMs: timeMs, limit: 1 });
  if (!earlier) throw await unknownObject(log, target);
  const deletion = earlier.entries.findLast(({ type }) => type === "deleted");
  const when = deletion ? `it was deleted at ${deletion.time}` : '"watchbill history" shows when it did';
  throw new HistoryError("not-found", `${target.label} did not exist at ${isoTime(timeMs)}; ${when}`);
}

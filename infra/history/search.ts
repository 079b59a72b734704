import type { Key } from "../../shared/index.ts";
import type { ObjectEvent } from "../events/object-event.ts";
import { OBJECT_KEYS } from "../events/records.ts";
import type { Stream } from "../nats/stream.ts";
import { token, watchOf } from "../nats/subjects.ts";
import { knownKinds, type KnownKind } from "./kinds.ts";
import { latestOf, type HistoryLog } from "./log.ts";

export interface FoundObject {
  objectId: string;
  apiVersion: string;
  kind: string;
  key: Key;
}

/**
 * The objects, deleted ones included, whose `kind/namespace/name` holds every word of a text. Exact names come first.
 * NATS goes through all subjects for this, so it slows as the log grows.
 */
export async function searchObjects(
  log: HistoryLog,
  text: string,
  { kind, namespace, limit = 50 }: { kind?: KnownKind; namespace?: string; limit?: number } = {},
): Promise<FoundObject[]> {
  const { history, baseline, state } = log.streams;
  const words = text
    .toLowerCase()
    .split(/[\s/]+/)
    .filter(Boolean);
  const kinds = new Map((kind ? [kind] : await knownKinds(log)).map((each) => [each.watch, each]));
  const filter = `${kind?.watch ?? "*.*.*.*.*"}.${namespace ? token(namespace) : "*"}.*`;
  const sources: [Stream | undefined, string][] = [
    [history, OBJECT_KEYS],
    [baseline, OBJECT_KEYS],
    [state, ""],
  ];
  const found = new Map<string, FoundObject & { rank: number }>();
  const order = [...kinds.keys()];
  for (const [stream, prefix] of sources) {
    for (const [subject] of (await stream?.counts(prefix + filter)) ?? []) {
      const objectId = subject.slice(prefix.length);
      const tokens = objectId.split(".");
      const known = kinds.get(watchOf(objectId));
      const [within = "", name = ""] = tokens.slice(5).map(untoken);
      const label = `${known?.kind}/${within}/${name}`.toLowerCase();
      if (!known || !words.every((word) => label.includes(word) || known.plural === word)) continue;
      const identity = `${tokens[1]} ${known.kind} ${tokens[5]} ${tokens[6]}`;
      const other = found.get(identity);
      if (other && order.indexOf(watchOf(other.objectId)) <= order.indexOf(known.watch)) continue;
      const rank = words.includes(name.toLowerCase()) ? 0 : words.some((word) => name.startsWith(word)) ? 1 : 2;
      const key = within ? { namespace: within, name } : { name };
      found.set(identity, { objectId, apiVersion: known.apiVersion, kind: known.kind, key, rank });
    }
  }
  const best = [...found.values()].sort((a, b) => a.rank - b.rank || (a.objectId < b.objectId ? -1 : 1));
  return Promise.all(
    best.slice(0, limit).map(async ({ rank, ...object }) => {
      // A subject holds only the start of a long name.
      if (!object.objectId.includes("=")) return object;
      for (const [stream, prefix] of sources) {
        const name = (await latestOf<ObjectEvent>(stream, prefix + object.objectId))?.data.object?.metadata.name;
        if (name) return { ...object, key: { ...object.key, name } };
      }
      return object;
    }),
  );
}

function untoken(text: string): string {
  const bytesOf = (run: string): string => Buffer.from(run.replaceAll("_", ""), "hex").toString();
  return text === "_" ? "" : text.replace(/=.*/, "").replace(/(?:_[0-9a-f]{2})+/g, bytesOf);
}

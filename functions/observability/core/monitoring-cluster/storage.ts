import { TerminalError } from "watchbill";
import { BACKENDS, type Storage } from "./kind.ts";

/** Cortex would otherwise delete a block as soon as it was written. */
const SHORTEST_RETENTION_SECONDS = 2 * 60 * 60;

/** Where Cortex's name is not simply Opni's in snake case. */
const RENAMED = new Map([
  ["directory", "dir"],
  ["storageAccountName", "account_name"],
  ["storageAccountKey", "account_key"],
  ["maxIdleConns", "max_idle_connections"],
  ["maxIdleConnsPerHost", "max_idle_connections_per_host"],
  ["maxConnsPerHost", "max_connections_per_host"],
]);

/** The block that Cortex takes in each of its three storage sections. The CRD admits only fields that Cortex knows. */
export function bucketOf(storage: Storage = {}): object {
  const { backend = "filesystem" } = storage;
  const settings = inCortexWords(storage[backend] ?? {});
  if (backend === "filesystem") return { backend, filesystem: { dir: "/data/bucket", ...settings } };
  if (!storage[backend]) throw new TerminalError(`spec.cortex.storage.${backend}: the backend needs its settings`);
  const { endpoint, ...rest } = settings;
  return { backend, [backend]: backend === "azure" ? { ...rest, endpoint_suffix: endpoint } : settings };
}

/** Undefined means for ever. */
export function retentionOf({ retentionPeriod }: Storage = {}): string | undefined {
  const seconds = retentionPeriod?.seconds ?? 0;
  if (seconds < SHORTEST_RETENTION_SECONDS) return undefined;
  return seconds % 86_400 === 0 ? `${seconds / 86_400}d` : `${seconds}s`;
}

export function unsupportedStorage(storage: Storage = {}): string[] {
  const isTooShort = !!storage.retentionPeriod?.seconds && !retentionOf(storage);
  const { backend = "filesystem" } = storage;
  const unchosen = BACKENDS.filter((other) => other !== backend && Object.keys(storage[other] ?? {}).length > 0);
  return [...unchosen, ...(isTooShort ? ["retentionPeriod"] : [])].map((field) => `spec.cortex.storage.${field}`);
}

function inCortexWords(settings: object): Record<string, unknown> {
  const entries = Object.entries(settings as Record<string, unknown>).flatMap(([name, value]) => {
    const key = RENAMED.get(name) ?? name.replace(/(?<=[a-z])[A-Z]+/g, "_$&").toLowerCase();
    const converted =
      typeof value !== "object" || !value ? value : name.endsWith("Timeout") ? durationOf(value) : inCortexWords(value);
    const isEmpty = !converted || (typeof converted === "object" && Object.keys(converted).length === 0);
    return isEmpty ? [] : [[key, converted] as const];
  });
  return Object.fromEntries(entries);
}

function durationOf({ seconds = 0, nanos = 0 }: { seconds?: number; nanos?: number }): string | undefined {
  return seconds || nanos ? `${seconds}s${nanos ? `${nanos}ns` : ""}` : undefined;
}

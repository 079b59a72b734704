import type { Kind, LabelSelector } from "../../shared/index.ts";
import type { Stream } from "../nats/stream.ts";

/** What one version of a service, or a program with informers, wants watched. Without kinds or functions, it is withdrawn. */
export interface Registration {
  kinds: Kind[];
  /** Kinds that it never caches, but whose secret fields must stay out of what others do. */
  secrets?: Kind[];
  functions?: string[];
  /** With the id of the watch on the kind that each is `for`. */
  reconcilers?: { name: string; watch?: string; selector?: LabelSelector; schedule?: string }[];
  admission?: string[];
  namespaces?: readonly string[];
  /** With the ids of the watches that each follows. */
  sinks?: { name: string; watches: string[] }[];
  /** A service's registration has none: its kinds stay watched while it is down, so that it loses nothing. */
  expiresAt?: string;
}

export const REGISTRY = "registry.>";

export function registrationKey(service: string, version: string): string {
  return `registry.${service}.${version}`;
}

/** Writes a registration unless it is there already. */
export async function register(control: Stream, key: string, registration: Registration): Promise<void> {
  const stored = await control.get<Registration>(key);
  if (JSON.stringify(stored?.value) !== JSON.stringify(registration)) await control.put(key, registration);
}

/** Withdraws a service's registrations, except those of the versions that still run. */
export async function withdrawOthers(
  control: Stream,
  service: string,
  running: readonly string[],
  signal: AbortSignal,
): Promise<void> {
  for (const [key, { value, sequence }] of await control.entries<Registration>(registrationKey(service, "*"), signal)) {
    const inUse = running.some((version) => key === registrationKey(service, version));
    if (!inUse && (value.kinds.length > 0 || value.functions))
      await control.swap(key, sequence, { kinds: [] } satisfies Registration);
  }
}

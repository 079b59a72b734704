import { defineKind, inCluster, metadataOf, type Kind } from "../../shared/index.ts";
import { watchId } from "../nats/subjects.ts";
import type { Registration } from "../state/registry.ts";

/** Names a kind in all its versions. */
export function familyOf({ apiVersion, kind }: Kind): string {
  return `${apiVersion.replace(/[^/]*$/, "")}${kind}`;
}

/** Leaves out what cannot be watched, so that one bad registration holds up no other. */
export function parseRegistration(text: string, report: (error: unknown) => void): Registration {
  const usable: Registration = { kinds: [] };
  try {
    // Deleting a key with a KV client leaves an empty message.
    const { kinds, secrets = [], functions, expiresAt } = text ? (JSON.parse(text) as Registration) : usable;
    const checked = (kind: Kind): Kind[] => {
      try {
        return [{ ...inCluster(defineKind(kind), kind.cluster), projection: kind.projection }];
      } catch (error) {
        report(error);
        return [];
      }
    };
    Object.assign(usable, { kinds: kinds.flatMap(checked), secrets: secrets.flatMap(checked), functions, expiresAt });
  } catch (error) {
    report(error);
  }
  return usable;
}

/** The watches that registrations add up to. A field that anyone calls secret is secret in all watches of its kind. */
export function wantedWatches(registrations: Iterable<Registration>): Map<string, Kind> {
  const current = [...registrations].filter(({ expiresAt }) => !expiresAt || Date.parse(expiresAt) > Date.now());
  const kinds = current.flatMap((registration) => registration.kinds);
  const secrets = new Map<string, string[]>();
  for (const kind of [...kinds, ...current.flatMap((registration) => registration.secrets ?? [])]) {
    secrets.set(familyOf(kind), [...(secrets.get(familyOf(kind)) ?? []), ...kind.secret]);
  }

  const watches = new Map<string, Kind>();
  for (const asked of kinds) {
    // Defining it anew keeps a Secret to its metadata, whatever was asked for.
    const secret = [...new Set(secrets.get(familyOf(asked)))].sort();
    const defined = inCluster(defineKind({ apiVersion: asked.apiVersion, kind: asked.kind, secret }), asked.cluster);
    const kind = asked.projection === "metadata" ? metadataOf(defined) : defined;
    watches.set(watchId(kind), kind);
  }
  return watches;
}

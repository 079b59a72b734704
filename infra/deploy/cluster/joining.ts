import { isDeepStrictEqual } from "node:util";
import semver from "semver";
import { packageVersion } from "../../project/own-package.ts";
import type { NatsSettings } from "../../project/provider-schema.ts";
import { NATS_DEFAULTS } from "../manifests/nats.ts";
import type { PlatformRecord } from "../manifests/records.ts";

export interface Joining {
  /** Whether this deploy applies the platform, with its own image. */
  applies: boolean;
  /** Why not. */
  note?: string;
  /** The platform's NATS, which the service must use too. */
  nats: NatsSettings;
}

/** Streams and volumes are made for these, and cannot follow a change. */
function foundation(nats: NatsSettings): object {
  const { url, replicas, storage, storageClass } = { ...NATS_DEFAULTS, ...nats };
  return url ? { url: "your own" } : { replicas, storage, storageClass };
}

/**
 * The platform follows one service, its keeper. Another takes over only if it has a newer Watchbill, if the keeper has
 * been removed, or if it is told to. An older Watchbill never applies it.
 */
export function join(
  stored: PlatformRecord | undefined,
  joiner: { service: string; nats: NatsSettings | undefined; takeOver: boolean },
  services: string[],
  version = packageVersion,
): Joining {
  if (!stored) return { applies: true, nats: joiner.nats ?? {} };
  const { keeper } = stored;
  const age = semver.compare(version, stored.version);
  const mayLead = keeper === joiner.service || joiner.takeOver || !services.includes(keeper);
  const applies = age > 0 || (age === 0 && mayLead);
  // Saying nothing about NATS leaves it as it is.
  const nats = joiner.nats ?? stored.nats;
  const [is, wanted] = [foundation(stored.nats), foundation(nats)];
  if (!isDeepStrictEqual(is, wanted) || (!applies && nats.url !== stored.nats.url)) {
    throw new Error(
      `provider.nats does not fit the platform in this cluster, whose NATS is ${JSON.stringify(stored.nats.url ?? is)}. ` +
        "Leave the key out to use that one. To change it, remove every service and the platform first",
    );
  }
  if (applies) return { applies, nats };
  const why = age < 0 ? `it runs Watchbill ${stored.version}, which is newer` : `it follows the service ${keeper}`;
  return { applies, nats, note: `The platform is left as it is: ${why}.` };
}

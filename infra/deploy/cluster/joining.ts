import { isDeepStrictEqual } from "node:util";
import semver from "semver";
import { packageVersion } from "../../project/own-package.ts";
import type { NatsSettings } from "../../project/provider-schema.ts";
import { NATS_DEFAULTS } from "../manifests/nats.ts";
import type { PlatformRecord } from "../manifests/records.ts";
import type { Settings } from "../manifests/role-pod.ts";
import { distinct } from "../rights/grants.ts";

export interface Joining {
  /** What this deploy applies, if it applies the platform at all. */
  platform?: { keeper: string; settings: Settings };
  /** Says so if the service's own settings do not count. */
  note?: string;
  /** How the service reaches the platform's NATS. */
  nats: NatsSettings;
}

/** Streams and volumes are made for these, and cannot follow a change. */
function foundation(nats: NatsSettings): object {
  const { url, replicas, storage, storageClass } = { ...NATS_DEFAULTS, ...nats };
  return url ? { url: "your own" } : { replicas, storage, storageClass };
}

/**
 * The platform has the settings of one service, its keeper, until another is told to take over. Another's image is used
 * if it has a newer Watchbill, or if the service that supplied the last one has gone. An older Watchbill never applies it.
 */
export function join(
  stored: PlatformRecord | undefined,
  { service, settings, takeOver }: { service: string; settings: Settings; takeOver: boolean },
  services: string[],
  version = packageVersion,
): Joining {
  // Saying nothing about NATS leaves it as it is.
  const nats = settings.nats ?? stored?.settings.nats ?? {};
  const leading = { nats, platform: { keeper: service, settings: { ...settings, nats } } };
  if (!stored) return leading;
  const { keeper, supplier, settings: kept } = stored;
  const age = semver.compare(version, stored.version);
  const leads = age >= 0 && (keeper === service || takeOver);
  const [is, wanted] = [foundation(kept.nats ?? {}), foundation(nats)];
  if (!isDeepStrictEqual(is, wanted) || (!leads && nats.url !== kept.nats?.url)) {
    throw new Error(
      `provider.nats does not fit the platform in this cluster, whose NATS is ${JSON.stringify(kept.nats?.url ?? is)}. ` +
        "Leave the key out to use that one. To change it, remove every service, and the platform with --delete-history",
    );
  }
  if (leads) return leading;
  if (age > 0 || (age === 0 && (supplier === service || !services.includes(supplier)))) {
    // NATS's image may need the keeper's.
    const secrets = distinct([...(kept.imagePullSecrets ?? []), ...(settings.imagePullSecrets ?? [])]);
    const imagePullSecrets = secrets.length > 0 ? secrets : undefined;
    return {
      nats,
      platform: { keeper, settings: { ...kept, name: settings.name, image: settings.image, imagePullSecrets } },
      note: `The platform runs this image, and keeps the settings of ${keeper} unless you add --take-platform.`,
    };
  }
  const why = age < 0 ? `it runs Watchbill ${stored.version}, which is newer` : `it follows the service ${supplier}`;
  return { nats, note: `The platform is left as it is: ${why}.` };
}

import pLimit from "p-limit";
import { defineIndex, formatKey, validator, type AdmissionContext, type Key } from "watchbill";
import { CALLS_AT_ONCE } from "../look-up.ts";
import { counted, inReadingOrder } from "../text.ts";
import { CloudProfile, Shoot } from "./kinds.ts";

const kubernetesVersion = (version?: string): string => `Kubernetes version ${version}`;
const machineImage = (name?: string, version?: string): string => `machine image ${name} ${version}`;

const shootsByOffer = defineIndex(Shoot, "cloud-profile-offer", (shoot) =>
  shoot.metadata.deletionTimestamp ? [] : usesOf(shoot).map(({ offer }) => `${shoot.spec?.cloudProfileName} ${offer}`),
);

/** Keeps a CloudProfile from dropping a Kubernetes version or a machine image that a Shoot runs. */
export const cloudProfileVersions = validator({
  for: CloudProfile,
  operations: ["UPDATE"],
  indexes: [shootsByOffer],
  async validate({ object: profile, previous }, ctx) {
    if (!previous || profile.metadata.deletionTimestamp) return;
    const kept = offersOf(profile);
    const removed = [...offersOf(previous)].filter((offer) => !kept.has(offer)).sort(inReadingOrder);
    const limit = pLimit(CALLS_AT_ONCE);
    const found = await limit.map(removed, async (offer) => ({
      offer,
      keys: await ctx.find(shootsByOffer, `${profile.metadata.name} ${offer}`),
    }));
    for (const { offer, keys } of found.filter((each) => each.keys.length > 0)) {
      const users = (await ctx.requesterMay("list", Shoot))
        ? (await limit.map(keys, (key) => nameUser(ctx, key, offer))).sort(inReadingOrder).join(", ")
        : `${counted(keys.length, "Shoot")} that you may not list`;
      ctx.deny(`${offer} cannot be removed, since it is used by ${users}`);
    }
  },
});

function offersOf({ spec }: CloudProfile): Set<string> {
  return new Set([
    ...(spec?.kubernetes?.versions ?? []).map(({ version }) => kubernetesVersion(version)),
    ...(spec?.machineImages ?? []).flatMap(({ name, versions }) =>
      (versions ?? []).map(({ version }) => machineImage(name, version)),
    ),
  ]);
}

function usesOf({ spec }: Shoot): { offer: string; worker?: string }[] {
  const workers = (spec?.provider?.workers ?? []).flatMap(({ name, machine }) =>
    machine?.image ? { offer: machineImage(machine.image.name, machine.image.version), worker: name } : [],
  );
  return [{ offer: kubernetesVersion(spec?.kubernetes?.version) }, ...workers];
}

async function nameUser(ctx: AdmissionContext, key: Key, offer: string): Promise<string> {
  const usesIn = async (live: boolean): Promise<ReturnType<typeof usesOf>> => {
    const shoot = await ctx.get(Shoot, key, { live });
    return shoot ? usesOf(shoot).filter((use) => use.offer === offer) : [];
  };
  const cached = await usesIn(false);
  const workers = (cached.length > 0 ? cached : await usesIn(true)).flatMap(({ worker }) => worker ?? []);
  return `Shoot ${formatKey(key)}${workers.length > 0 ? ` (worker ${workers.join(", ")})` : ""}`;
}

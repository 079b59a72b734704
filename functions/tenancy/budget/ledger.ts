import {
  changed,
  isApiError,
  replacing,
  ResourceQuota,
  type Context,
  type Key,
  type KubeObject,
  type ObjectOf,
} from "watchbill";
import { z } from "zod";
import { Refusal } from "../refusal.ts";
import { areEqual, fromAmounts, toAmounts, type Resources } from "../resources.ts";
import type { Share } from "./divide.ts";

export const CORE_QUOTA = "core-quota";
export const SUB_QUOTA = "sub-quota";

const GRANTS = "edge-net.io/grants";
const SERIAL = "edge-net.io/grant-serial";
const REVOKED = "edge-net.io/grant-revoked";

export type Quota = ObjectOf<typeof ResourceQuota>;

/** The conditions under which a namespace has its budget. */
export interface Terms {
  /** Undefined if it is unlimited, and needs no quota object. */
  budget: Resources | undefined;
  /** That of the grant behind the budget, if there is one. */
  serial: number | undefined;
  isRevoked: boolean;
}

/** The shares of a namespace's SubNamespaces, by UID, with the names that find each one and its child. */
export type Ledger = Map<string, Share & { name: string; child: string }>;

const amounts = z.record(z.string(), z.string());
const stored = z.record(
  z.string(),
  z.object({
    name: z.string(),
    child: z.string(),
    serial: z.int(),
    offer: amounts.optional(),
    held: amounts.optional(),
  }),
);

export const quotaChanged = changed<Quota>(({ metadata, spec, status }) => [
  metadata.ownerReferences,
  metadata.annotations,
  spec,
  status,
]);

/** The serial makes each new grant change the object, so a late write that was meant for an older one conflicts. */
export function termsAsAnnotations({ serial, isRevoked }: Terms): Record<string, string> {
  return { ...(serial !== undefined && { [SERIAL]: String(serial) }), ...(isRevoked && { [REVOKED]: "true" }) };
}

export function termsOn({ metadata: { annotations = {} } }: KubeObject): Omit<Terms, "budget"> {
  const serial = Number(annotations[SERIAL]);
  return { serial: Number.isInteger(serial) ? serial : undefined, isRevoked: REVOKED in annotations };
}

/** Undefined if the ledger is lost or damaged, and has to be rebuilt. */
export function readLedger(quota: Quota | undefined): Ledger | undefined {
  try {
    const entries = Object.entries(stored.parse(JSON.parse(quota?.metadata.annotations?.[GRANTS] ?? "")));
    return new Map(
      entries.map(([uid, { offer, held = offer, ...rest }]) => [
        uid,
        { ...rest, offer: offer && fromAmounts(offer), held: held && fromAmounts(held) },
      ]),
    );
  } catch {
    return undefined;
  }
}

/** Stores the limits and the ledger in one write, provided that the quota is still the version that was read. */
export async function writeQuota(
  ctx: Context,
  key: Key,
  read: Quota | undefined,
  { hard, ledger, terms }: { hard: Resources; ledger: Ledger; terms: Terms },
): Promise<void> {
  const entries = [...ledger]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([uid, { name, child, serial, offer, held }]) => {
      const extra = held && !(offer && areEqual(offer, held)) ? toAmounts(held) : undefined;
      return [uid, { name, child, serial, offer: offer && toAmounts(offer), held: extra }] as const;
    });
  const annotations = { ...termsAsAnnotations(terms), [GRANTS]: JSON.stringify(Object.fromEntries(entries)) };
  const desired = { metadata: { ...key, annotations }, spec: { hard: toAmounts(hard) } };
  const applied = await ctx
    .apply(ResourceQuota, desired, { adopt: "unowned", over: read ?? null })
    .catch((error: unknown) => {
      // Only the API server knows all the resources that must be whole numbers.
      const isBadLimit = isApiError(error, 422) && error.message.includes("spec.hard[");
      throw isBadLimit ? new Refusal("InvalidSpec", error.message) : error;
    });
  // Apply leaves alone the limits that someone else has added.
  if (Object.keys(applied.spec?.hard ?? {}).every((name) => hard.has(name))) return;
  await ctx.patch(ResourceQuota, applied, { spec: { hard: replacing(applied.spec?.hard, desired.spec.hard) } });
}

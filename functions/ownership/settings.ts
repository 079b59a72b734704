import { isDnsLabel, isQualifiedName, parseApiVersion } from "watchbill";
import { z } from "zod";
import { groupKind } from "./group-kind.ts";

const YEAR_SECONDS = 365 * 24 * 3600;

/** Deleting one of these destroys more than the object. */
const HOLDS_DATA = new Set([
  "Namespace",
  "PersistentVolume",
  "PersistentVolumeClaim",
  "CustomResourceDefinition.apiextensions.k8s.io",
  "VolumeSnapshot.snapshot.storage.k8s.io",
  "VolumeSnapshotContent.snapshot.storage.k8s.io",
]);

const kindFields = {
  apiVersion: z.string().refine(parseApiVersion, 'expected an apiVersion such as "v1" or "example.com/v1"'),
  kind: z.string().regex(/^[A-Za-z][A-Za-z0-9-]*$/, 'expected a kind such as "ConfigMap"'),
};

function eachKindOnce(kinds: { apiVersion: string; kind: string }[], ctx: z.RefinementCtx): void {
  const names = kinds.map(groupKind);
  for (const [position, name] of names.entries()) {
    if (names.indexOf(name) === position) continue;
    ctx.addIssue({ code: "custom", path: [position], message: `${name} is listed twice` });
  }
}

const rule = z
  .strictObject({
    ...kindFields,
    annotation: z
      .string('expected the annotation that lists the owners, such as "example.com/owners"')
      .refine(
        (key) => isQualifiedName(key) && isQualifiedName(sealAnnotation(key)),
        'expected an annotation key such as "example.com/owners", with at most 58 characters after the "/"',
      ),
    owners: z.array(z.strictObject(kindFields)).min(1, "expected at least one owner kind").superRefine(eachKindOnce),
    allowDataLoss: z.boolean().default(false),
  })
  .refine((entry) => entry.allowDataLoss || !HOLDS_DATA.has(groupKind(entry)), {
    path: ["kind"],
    message: 'deleting this kind destroys what it holds; add "allowDataLoss: true" to collect it',
  });

const seconds = (least: number): z.ZodNumber => {
  const expected = `expected a number of seconds, from ${least} to ${YEAR_SECONDS}`;
  return z.number(expected).min(least, expected).max(YEAR_SECONDS, expected);
};

const dnsLabel = z.string().refine(isDnsLabel, "expected a DNS label");

export const settings = z.strictObject({
  collect: z.array(rule).superRefine(eachKindOnce).default([]),
  graceSeconds: seconds(0).default(3600),
  sweepSeconds: seconds(1).default(3600),
  paused: z.boolean().default(false),
  reportOnly: z.boolean().default(false),
  trustUnsealed: z.boolean().default(false),
  sealSecret: z
    .strictObject({ namespace: dnsLabel.default("watchbill-system"), name: dnsLabel.default("ownership-seal") })
    .prefault({}),
});

export type Settings = z.infer<typeof settings>;

/** One dependent kind that is opted in. */
export type Rule = z.infer<typeof rule>;

export function sealAnnotation(ownersAnnotation: string): string {
  return `${ownersAnnotation}.seal`;
}

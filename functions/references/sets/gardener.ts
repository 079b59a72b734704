import { Secret } from "watchbill";
import {
  BackupBucket,
  BackupEntry,
  CloudProfile,
  ControllerDeployment,
  ControllerRegistration,
  ExposureClass,
  Quota,
  SecretBinding,
  Seed,
  Shoot,
} from "../gardener/kinds.ts";
import type { EntrySpec, KindName, RuleSpec } from "../kinds.ts";

const BY_KEY = { nameField: "name", namespaceField: "namespace" };

function rule(from: KindName, ...references: EntrySpec[]): RuleSpec {
  return { from: [from], references, dryRun: "Enforce" };
}

/** Whoever may write the referrer may learn whether the target exists. */
function exists(path: string, to: KindName): EntrySpec {
  return { path, to: [to], ifUnreadable: "Check" };
}

/** Gardener asks for no right to these Secrets. So nobody is refused for lacking one, and nobody learns what exists. */
function secret(path: string): EntrySpec {
  return { path, to: [Secret], ifUnreadable: "Skip" };
}

/** The existence and permission checks of Gardener 1.64. */
export const GARDENER: Record<string, RuleSpec> = {
  "secret-bindings": rule(
    SecretBinding,
    { path: "secretRef", ...BY_KEY, to: [Secret], ifUnreadable: "Deny" },
    { path: "quotas[]", ...BY_KEY, to: [Quota], ifUnreadable: "Deny" },
  ),
  seeds: rule(Seed, { ...secret("spec.secretRef"), ...BY_KEY }),
  shoots: rule(
    Shoot,
    exists("spec.cloudProfileName", CloudProfile),
    exists("spec.seedName", Seed),
    exists("spec.secretBindingName", SecretBinding),
    exists("spec.exposureClassName", ExposureClass),
    {
      path: "spec.resources[]",
      nameField: "resourceRef.name",
      kindField: "resourceRef.kind",
      apiVersionField: "resourceRef.apiVersion",
      labelField: "name",
      ifUnreadable: "Deny",
    },
    secret("spec.dns.providers[].secretName"),
  ),
  "backup-buckets": rule(BackupBucket, exists("spec.seedName", Seed), { ...secret("spec.secretRef"), ...BY_KEY }),
  "backup-entries": rule(BackupEntry, exists("spec.seedName", Seed), {
    ...exists("spec.bucketName", BackupBucket),
    ifDeleted: "Deny",
    countTerminating: true,
  }),
  "controller-registrations": rule(
    ControllerRegistration,
    exists("spec.deployment.deploymentRefs[].name", ControllerDeployment),
  ),
};

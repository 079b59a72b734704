import { defineKind, type Key, type ObjectOf } from "watchbill";

export const GROUP = "core.gardener.cloud";
const apiVersion = `${GROUP}/v1beta1`;

export interface Subject {
  apiGroup?: string;
  kind?: string;
  name?: string;
  namespace?: string;
}

export type Project = ObjectOf<typeof Project>;
export const Project = defineKind<{
  spec?: {
    namespace?: string;
    createdBy?: Subject;
    owner?: Subject;
    /** A member's roles are `role` and `roles` together. */
    members?: (Subject & { role?: string; roles?: string[] })[];
  };
}>({ apiVersion, kind: "Project" });

export type Shoot = ObjectOf<typeof Shoot>;
export const Shoot = defineKind<{
  spec?: {
    cloudProfileName?: string;
    kubernetes?: { version?: string };
    provider?: { workers?: { name?: string; machine?: { image?: { name?: string; version?: string } } }[] };
  };
}>({ apiVersion, kind: "Shoot" });

export type CloudProfile = ObjectOf<typeof CloudProfile>;
export const CloudProfile = defineKind<{
  spec?: {
    kubernetes?: { versions?: { version?: string }[] };
    machineImages?: { name?: string; versions?: { version?: string }[] }[];
  };
}>({ apiVersion, kind: "CloudProfile" });

export type SecretBinding = ObjectOf<typeof SecretBinding>;
export const SecretBinding = defineKind<{ quotas?: Partial<Key>[] }>({ apiVersion, kind: "SecretBinding" });

export type Quota = ObjectOf<typeof Quota>;
export const Quota = defineKind<{ spec?: { scope?: { apiVersion?: string; kind?: string } } }>({
  apiVersion,
  kind: "Quota",
});

export const Seed = defineKind({ apiVersion, kind: "Seed" });
export const ExposureClass = defineKind({ apiVersion, kind: "ExposureClass" });
export const BackupBucket = defineKind({ apiVersion, kind: "BackupBucket" });
export const BackupEntry = defineKind({ apiVersion, kind: "BackupEntry" });
export const ControllerRegistration = defineKind({ apiVersion, kind: "ControllerRegistration" });
export const ControllerDeployment = defineKind({ apiVersion, kind: "ControllerDeployment" });

import { defineKind, type Condition, type ObjectOf } from "watchbill";

export const GROUP = "core.edgenet.io";
const apiVersion = `${GROUP}/v1alpha1`;

/** What every kind of the pack reports. */
export interface Status {
  state?: string;
  message?: string;
  /** Failures since the last success. */
  failed?: number;
  observedGeneration?: number;
  conditions?: Condition[];
}

export interface Contact {
  firstname?: string;
  lastname?: string;
  /** The Kubernetes user name. */
  email: string;
  phone?: string;
}

export type Tenant = ObjectOf<typeof Tenant>;
export const Tenant = defineKind<{
  spec: {
    fullname: string;
    shortname: string;
    url: string;
    description?: string;
    address?: { street?: string; zip?: string; city?: string; region?: string; country?: string };
    contact: Contact;
    clusternetworkpolicy?: boolean;
    enabled: boolean;
  };
  status?: Status;
}>({ apiVersion, kind: "Tenant" });

/** The CRD checks neither quantities nor times, so the function must. */
export interface QuotaEntry {
  resourcelist?: Record<string, unknown>;
  expiry?: string | null;
}

export type TenantResourceQuota = ObjectOf<typeof TenantResourceQuota>;
export const TenantResourceQuota = defineKind<{
  spec: { claim: Record<string, QuotaEntry>; drop?: Record<string, QuotaEntry> };
  status?: Status;
}>({ apiVersion, kind: "TenantResourceQuota" });

/** Antrea's, so most clusters do not serve it. */
export const ClusterNetworkPolicy = defineKind<{ spec: object }>({
  apiVersion: "crd.antrea.io/v1alpha1",
  kind: "ClusterNetworkPolicy",
});

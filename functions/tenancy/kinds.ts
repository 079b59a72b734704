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

/** Quantities by resource name, as a manifest gives them. */
export type ResourceList = Record<string, string | number>;
/** Quantities by resource name, as the pack writes them. */
export type Amounts = Record<string, string>;

export interface Contact {
  firstname?: string;
  lastname?: string;
  /** The Kubernetes user name. */
  email: string;
  phone?: string;
}

export interface Subject {
  kind: "User" | "Group" | "ServiceAccount";
  name: string;
  /** For a ServiceAccount. */
  namespace?: string;
}

/** What has become of one namespace's budget. Without `budget` it is unlimited. */
export interface Usage {
  budget?: Amounts;
  /** What its SubNamespaces hold. */
  granted?: Amounts;
  /** What is neither granted nor used by the namespace itself. */
  free?: Amounts;
  /** How far its own use and what its SubNamespaces hold lie above the budget. */
  excess?: Amounts;
  /** By the namespace and all below it. */
  used?: Amounts;
  /** The namespace and all below it. */
  namespaces: number;
}

export interface BudgetStatus extends Status {
  usage?: Usage;
  /** The serial of the last grant that the whole subtree's limits keep within. */
  acknowledged?: number;
}

/** A parent's answer to a SubNamespace. */
export interface Grant {
  /** Rises whenever what is granted changes. */
  serial: number;
  /** The generation of the spec that was considered. */
  generation?: number;
  granted: boolean;
  /** The limits to keep within: all 0 unless granted, and absent if there are none. */
  budget?: Amounts;
  /** The resource that stands in the way of what the spec asks for. */
  blockedBy?: string;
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
    owners?: Subject[];
    rolebindings?: { clusterrole: string; subjects: Subject[] }[];
    cordoned?: boolean;
    preventdeletion?: boolean;
  };
  status?: Status & { workspaces?: string[] };
}>({ apiVersion, kind: "Tenant" });

export interface QuotaEntry {
  resourcelist?: ResourceList;
  expiry?: string | null;
}

export type TenantResourceQuota = ObjectOf<typeof TenantResourceQuota>;
export const TenantResourceQuota = defineKind<{
  spec: { claim: Record<string, QuotaEntry>; drop?: Record<string, QuotaEntry> };
  status?: BudgetStatus;
}>({ apiVersion, kind: "TenantResourceQuota" });

export type InheritanceClass = "rbac" | "networkpolicy" | "limitrange" | "secret" | "configmap" | "serviceaccount";

export type SubNamespace = ObjectOf<typeof SubNamespace>;
export const SubNamespace = defineKind<{
  spec: {
    workspace?: {
      resourceallocation?: ResourceList;
      inheritance?: Partial<Record<InheritanceClass, boolean>>;
      scope?: string;
      sync?: boolean;
      owner?: Contact | null;
      sliceclaim?: string | null;
    };
    subtenant?: { resourceallocation?: ResourceList; owner: Contact; sliceclaim?: string | null };
    expiry?: string | null;
    preventdeletion?: boolean;
  };
  status?: BudgetStatus & {
    child?: string | null;
    grant?: Grant;
    /** That of its slice, while it has one. */
    capacity?: Amounts;
    /** The UID of the namespace that has had its copies. */
    inheritedBy?: string;
    /** For each inherited Secret, a digest of the versions in which source and copy agreed. */
    secretVersions?: string[];
  };
}>({ apiVersion, kind: "SubNamespace" });

export interface NodeRequirement {
  key: string;
  operator: string;
  values?: string[];
}

/** What a Slice and its claim must agree on. */
export interface SliceShape {
  sliceclassname?: "Node" | "Resource";
  nodeselector: {
    selector: { nodeSelectorTerms?: { matchExpressions?: NodeRequirement[]; matchFields?: NodeRequirement[] }[] };
    nodecount: number;
    resources: { requests?: ResourceList; limits?: ResourceList };
  };
}

export type Slice = ObjectOf<typeof Slice>;
export const Slice = defineKind<{
  spec: SliceShape & {
    claimref?: { apiVersion?: string; kind?: string; namespace?: string; name?: string; uid?: string };
  };
  status?: Status & {
    expiry?: string | null;
    /** The nodes that it holds, which are none if too few are free. */
    reservation?: { nodes: string[]; capacity?: Amounts };
    /** The nodes that have been cleared of other pods. It is set, if only to none, while its user may have pods. */
    cleared?: string[];
  };
}>({ apiVersion, kind: "Slice" });

export type SliceClaim = ObjectOf<typeof SliceClaim>;
export const SliceClaim = defineKind<{
  spec: SliceShape & { slicename: string; expiry?: string | null };
  status?: Status & {
    sliceUID?: string;
    /** That of its nodes, while it is bound. */
    capacity?: Amounts;
    /** That of the nodes that it could not afford. It asks again once that would fit. */
    needs?: Amounts;
    /** The binding that it has given up, as the Slice's UID and generation. */
    released?: string;
  };
}>({ apiVersion, kind: "SliceClaim" });

/** One try at joining a machine. */
export interface JoinAttempt {
  /** How many there have been in a row, for the same target. */
  number: number;
  /** A digest of where and how to connect. */
  target: string;
  /** The public half of the bootstrap token. */
  tokenID: string;
  startedAt: string;
  /** Why it failed, once it has. */
  error?: string;
}

export type NodeContribution = ObjectOf<typeof NodeContribution>;
export const NodeContribution = defineKind<{
  spec: {
    host: string;
    port: number;
    user?: string;
    enabled: boolean;
    tenant?: string | null;
    limitations?: { kind?: "Tenant" | "Namespace"; identifier?: string }[] | null;
  };
  status?: Status & {
    /** The time of the last failed attempt. */
    updateTimestamp?: string;
    attempt?: JoinAttempt;
    /** The Node, once the machine has joined. */
    node?: string;
    /** Since when the Node has not been Ready. */
    unreadySince?: string;
  };
}>({ apiVersion, kind: "NodeContribution" });

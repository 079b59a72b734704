import type { Manifest } from "../project/manifests.ts";
import type { Compiled } from "./sources.ts";

/** Where a replica works. It gets this as its one argument. */
export interface Workplace {
  config: string;
  kubeconfig: string;
  natsUrl: string;
  /** For /healthz, /readyz and /metrics. */
  port?: number;
}

/** Code that the replica has been sent before is left out. */
export type Parcel = Omit<Compiled, "code"> & Partial<Pick<Compiled, "code">>;

/** What a load has put into the cluster. */
export interface Installed {
  crds: string[];
  /** Of all CRDs, from files and from code. */
  crdDigest: string;
  roles: string[];
  /** Of the admission functions, and of all others. */
  versions: { admission: string; work: string };
}

export interface LoadOrder {
  type: "load";
  bundles: Parcel[];
  manifests: Manifest[];
  /** From the last load, unless one has failed since. */
  installed?: Installed;
  /** The roles that other replicas still work with. */
  rolesInUse: string[];
}

/** `yield` ends what `dispatch` began. Admission lasts until SIGTERM. */
export type Order =
  | { type: "prepare"; bundles: Parcel[] }
  | LoadOrder
  | { type: "dispatch" }
  | { type: "admit"; webhookUrl: string }
  | { type: "yield" };

/** `dispatching`: it holds the keys. `admitting`: the API server has been told to call it. `ready`: every loop works. */
export type Milestone = "dispatching" | "admitting" | "ready";

export type Report =
  { type: "loaded"; installed: Installed } | { type: "failed"; message: string } | { type: Milestone };

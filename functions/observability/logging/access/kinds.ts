import { defineKind, type ObjectOf } from "watchbill";
import type { ConditionsStatus } from "../../status.ts";
import { apiVersion } from "../group.ts";
import type { Address, Reference } from "../opensearch/cluster.ts";

/** The finalizer of the kinds whose product is state inside OpenSearch. */
export const OPENSEARCH_FINALIZER = "opni.io/opensearch";

/** The user that a resource keeps. It is recorded before the first write, so that clean-up needs no valid spec. */
export interface Account {
  opensearch: Address;
  username: string;
  /** Stands for the password that was last sent, which cannot be read back. Without it, no user may have been made. */
  revision?: string;
}

export type LoggingCluster = ObjectOf<typeof LoggingCluster>;
export const LoggingCluster = defineKind<{
  spec: { opensearchCluster: Reference; indexUser: { name: string } };
  status?: ConditionsStatus & { indexUserState?: string; readRole?: string; clusterId?: string; account?: Account };
}>({ apiVersion: "core.opni.io/v1beta1", kind: "LoggingCluster" });

export type MulticlusterUser = ObjectOf<typeof MulticlusterUser>;
export const MulticlusterUser = defineKind<{
  spec: { password?: string; opensearchClusterRef: Reference };
  status?: ConditionsStatus & { account?: Account };
}>({ apiVersion, kind: "MulticlusterUser", secret: ["spec.password"] });

export type LoggingClusterBinding = ObjectOf<typeof LoggingClusterBinding>;
export const LoggingClusterBinding = defineKind<{
  spec: {
    opensearchClusterRef: Reference;
    user: Reference;
    loggingCluster: { id?: string; loggingClusterName?: Reference };
  };
  status?: ConditionsStatus & {
    username?: string;
    rolename?: string;
    opensearch?: Address;
    revoking?: boolean;
    candidates?: string[];
  };
}>({ apiVersion, kind: "LoggingClusterBinding" });

import { defineKind, type ObjectOf } from "watchbill";
import type { ConditionsStatus } from "../../status.ts";
import { apiVersion } from "../group.ts";
import type { Migration } from "../opensearch/bootstrap.ts";
import type { Reference } from "../opensearch/cluster.ts";

export type MulticlusterRoleBinding = ObjectOf<typeof MulticlusterRoleBinding>;
export const MulticlusterRoleBinding = defineKind<{
  spec: { opensearch: Reference; opensearchConfig?: { indexRetention?: string }; opensearchExternalURL?: string };
  status?: ConditionsStatus & { migrations?: Record<string, Migration> };
}>({ apiVersion, kind: "MulticlusterRoleBinding", secret: ["spec.opensearchExternalURL"] });

import { defineKind, type ObjectOf } from "watchbill";
import type { ConditionsStatus } from "../../status.ts";
import { apiVersion } from "../group.ts";
import { secretsBelow, type OperatorBlocks } from "../opensearch/cluster.ts";

export type OpniOpensearch = ObjectOf<typeof OpniOpensearch>;
export const OpniOpensearch = defineKind<{
  spec: {
    version?: string;
    opensearchVersion?: string;
    imageRepo?: string;
    externalURL?: string;
    indexRetention?: string;
    natsCluster?: { name?: string };
    opensearch?: OperatorBlocks & { imageOverride?: string };
  };
  status?: ConditionsStatus & { passwordGenerated?: boolean; version?: string; opensearchVersion?: string };
}>({ apiVersion, kind: "OpniOpensearch", secret: ["spec.externalURL", ...secretsBelow("spec.opensearch")] });

import { defineKind, type Condition, type ObjectOf } from "watchbill";
import type { StateStatus } from "../../status.ts";

export const MASTER = "nfd-master";
export const WORKER = "nfd-worker";

export type NodeFeatureDiscovery = ObjectOf<typeof NodeFeatureDiscovery>;
export const NodeFeatureDiscovery = defineKind<{
  spec: {
    operand: { image: string; imagePullPolicy?: string; servicePort?: number; namespace?: string };
    instance?: string;
    extraLabelNs?: string[];
    resourceLabels?: string[];
    labelWhiteList?: string;
    workerConfig?: { configData: string };
  };
  status?: StateStatus & { conditions?: Condition[] };
}>({ apiVersion: "nfd.opni.io/v1", kind: "NodeFeatureDiscovery" });

import { defineKind, type ObjectOf, type PodSpec } from "watchbill";
import type { StateStatus } from "../../status.ts";
import type { Hyperparameters } from "./hyperparameters.ts";

export const MODEL_LABEL = "opni.io/pretrained-model";

export type PretrainedModel = ObjectOf<typeof PretrainedModel>;
export const PretrainedModel = defineKind<{
  spec: {
    source: { http?: { url: string }; container?: { image: string } & Pick<PodSpec, "imagePullSecrets"> };
    hyperparameters?: Hyperparameters;
    replicas?: number;
  };
  status?: StateStatus & { configMap?: { name: string } };
}>({ apiVersion: "ai.opni.io/v1beta1", kind: "PretrainedModel", secret: ["spec.source.http.url"] });

import { defineKind, type Key, type Mount, type ObjectOf, type PodSpec, type RunReport } from "watchbill";
import type { ImageSpec } from "../../images.ts";
import type { Migration } from "../../logging/opensearch/bootstrap.ts";
import type { Reference } from "../../logging/opensearch/cluster.ts";
import type { SecretKeyRef } from "../../nats.ts";
import type { ConditionsStatus } from "../../status.ts";
import type { Hyperparameters } from "../pretrained-model/hyperparameters.ts";

export type ServiceSettings = ImageSpec & Pick<PodSpec, "nodeSelector" | "tolerations"> & { enabled?: boolean };

export interface Services {
  payloadReceiver?: ServiceSettings;
  preprocessing?: ServiceSettings & { replicas?: number };
  drain?: ServiceSettings & { replicas?: number; workload?: { enabled?: boolean; replicas?: number } };
  opensearchUpdate?: ServiceSettings;
  metrics?: ServiceSettings & {
    prometheusEndpoint?: string;
    prometheus?: Partial<Reference>;
    extraVolumeMounts?: Mount[];
  };
  inference?: ServiceSettings & { pretrainedModels?: { name: string }[] };
  trainingController?: ServiceSettings;
  gpuController?: ServiceSettings & { runtimeClass?: string };
}

export interface Persistence {
  enabled?: boolean;
  request?: string | number;
  storageClass?: string;
  accessModes?: string[];
}

export interface S3Auth {
  s3Endpoint?: string;
  s3AccessKey?: SecretKeyRef;
  s3SecretKey?: SecretKeyRef;
}

interface Status extends ConditionsStatus {
  indexState?: string;
  prometheusRuleNamespace?: string;
  auth?: S3Auth & { opensearchAuthSecretKeyRef?: SecretKeyRef; opensearchAdminSecret?: Key };
  migrations?: Record<string, Migration>;
}

export type Report = RunReport<Status>;

export type OpniCluster = ObjectOf<typeof OpniCluster>;
export const OpniCluster = defineKind<{
  spec: {
    version?: string;
    defaultRepo?: string;
    opensearch: Reference;
    natsCluster?: { name?: string };
    s3?: {
      internal?: { persistence?: Persistence };
      external?: { endpoint: string; credentials: Reference };
      drainS3Bucket?: string;
      nulogS3Bucket?: string;
    };
    nulogHyperparameters?: Hyperparameters;
    globalNodeSelector?: PodSpec["nodeSelector"];
    globalTolerations?: PodSpec["tolerations"];
    services?: Services;
    deployLogCollector?: boolean;
  };
  status?: Status;
}>({
  apiVersion: "ai.opni.io/v1beta1",
  kind: "OpniCluster",
  secret: ["spec.s3.external.endpoint", "spec.services.metrics.prometheusEndpoint"],
});

import { envVars, unexpanded, type EnvVar } from "watchbill";
import { NULOG, parametersMount, type Hyperparameters } from "../pretrained-model/hyperparameters.ts";
import { isEnabled, serviceImage, type ServicePlan } from "./deployment.ts";
import type { OpniCluster } from "./kind.ts";

const NULOG_DEFAULTS = { modelThreshold: "0.7", minLogTokens: 1 };
const WORKLOAD_DRAIN = "opni-workload-drain";

export function nulogParameters({ spec: { nulogHyperparameters = {} } }: OpniCluster): Hyperparameters {
  return Object.keys(nulogHyperparameters).length > 0 ? nulogHyperparameters : NULOG_DEFAULTS;
}

/** The services that are on, but for metrics and the models, which depend on other objects. */
export function servicePlans(cluster: OpniCluster): ServicePlan[] {
  const { services: { preprocessing, drain } = {}, s3 } = cluster.spec;
  const plans: ServicePlan[] = [
    { key: "payloadReceiver" },
    { key: "preprocessing", replicas: preprocessing?.replicas },
    { key: "drain", usesS3: true, replicas: drain?.replicas, container: { env: bucket(s3?.drainS3Bucket) } },
    { key: "opensearchUpdate" },
    { key: "trainingController", usesS3: true },
    {
      key: "inference",
      usesS3: true,
      selector: { "opni.io/inference-type": "cpu" },
      restartOn: nulogParameters(cluster),
      container: {
        env: [...bucket(s3?.nulogS3Bucket), ...envVars({ SERVICE_TYPE: "cpu" })],
        mounts: [parametersMount(NULOG)],
      },
    },
    gpuWorker(cluster),
  ];
  const enabled = plans.filter(({ key }) => isEnabled(cluster, key));
  return (drain?.workload?.enabled ?? drain?.enabled)
    ? [...enabled, workloadDrain(drain?.workload?.replicas)]
    : enabled;
}

export function unsupportedFields({ spec: { deployLogCollector, services } }: OpniCluster): string[] {
  const { enabled, workload } = services?.drain ?? {};
  const lacksWorkload = workload?.replicas !== undefined && (workload.enabled ?? enabled) === undefined;
  return [
    deployLogCollector && "spec.deployLogCollector",
    !!services?.gpuController?.image && "spec.services.gpuController.image",
    lacksWorkload && "spec.services.drain.workload.replicas",
  ].filter((path) => typeof path === "string");
}

function bucket(name: string | undefined): EnvVar[] {
  return name ? envVars({ S3_BUCKET: unexpanded(name) }) : [];
}

function workloadDrain(replicas: number | undefined): ServicePlan {
  const env = envVars({ FAIL_KEYWORDS: "fail,error,missing,unable", IS_PRETRAINED_SERVICE: false });
  return {
    key: "drain",
    name: WORKLOAD_DRAIN,
    selector: { "app.kubernetes.io/name": WORKLOAD_DRAIN },
    usesS3: true,
    replicas,
    container: { name: "workload-drain-service", env },
  };
}

function gpuWorker(cluster: OpniCluster): ServicePlan {
  const { services: { gpuController, inference } = {}, s3 } = cluster.spec;
  const { image, imagePullPolicy } = serviceImage(cluster, "inference");
  const env = envVars({
    MODEL_THRESHOLD: NULOG_DEFAULTS.modelThreshold,
    MIN_LOG_TOKENS: NULOG_DEFAULTS.minLogTokens,
    SERVICE_TYPE: "gpu",
    NVIDIA_VISIBLE_DEVICES: "all",
    NVIDIA_DRIVER_CAPABILITIES: "compute,utility",
  });
  return {
    key: "gpuController",
    usesS3: true,
    // The old pod holds the GPU that the new one would wait for.
    strategy: { type: "Recreate" },
    restartOn: nulogParameters(cluster),
    pod: { runtimeClassName: gpuController?.runtimeClass || undefined, imagePullSecrets: inference?.imagePullSecrets },
    container: {
      name: "gpu-service-worker",
      image,
      imagePullPolicy: gpuController?.imagePullPolicy || imagePullPolicy,
      securityContext: { privileged: true },
      resources: { limits: { "nvidia.com/gpu": "1" } },
      env: [...bucket(s3?.nulogS3Bucket), ...env],
      mounts: [{ name: "data", mountPath: "/var/opni-data", emptyDir: {} }, parametersMount(NULOG)],
    },
  };
}

import { workload, type ContainerPlan, type Deployment, type DesiredOf, type PodPlan } from "watchbill";
import { PART_OF_OPNI } from "../../children.ts";
import { imageIn, imageOf } from "../../images.ts";
import type { NatsWiring } from "../../nats.ts";
import type { OpniCluster, Services } from "./kind.ts";
import type { OpenSearchWiring } from "./opensearch.ts";
import type { S3Wiring } from "./s3.ts";

export type ServiceKey = keyof Services;

/** What every service is connected to. `s3` is undefined if that failed. */
export interface Wiring {
  cluster: OpniCluster;
  nats: NatsWiring;
  openSearch: OpenSearchWiring;
  s3: S3Wiring | undefined;
}

/** How a Deployment differs from the plain one of a service. */
export interface ServicePlan {
  key: ServiceKey;
  name?: string;
  selector?: Record<string, string>;
  usesS3?: boolean;
  container?: Partial<ContainerPlan>;
  pod?: Partial<PodPlan>;
  podAnnotations?: Record<string, string>;
  restartOn?: unknown;
  replicas?: number;
  strategy?: { type: string };
}

const OFF_BY_DEFAULT: ServiceKey[] = ["inference", "trainingController", "gpuController"];

export function isEnabled({ spec }: OpniCluster, key: ServiceKey): boolean {
  return spec.services?.[key]?.enabled ?? !OFF_BY_DEFAULT.includes(key);
}

function shortName(key: ServiceKey): string {
  return key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function nameOf(key: ServiceKey): string {
  return `opni-svc-${shortName(key)}`;
}

export function selectorOf(key: ServiceKey): Record<string, string> {
  return { "app.kubernetes.io/name": nameOf(key), "opni.io/service": shortName(key), ...PART_OF_OPNI };
}

export function serviceImage({ spec }: OpniCluster, key: ServiceKey): ReturnType<typeof imageOf> {
  const fallback = imageIn(spec.defaultRepo || "docker.io/rancher", `opni-${shortName(key)}-service`, spec.version);
  return imageOf(spec.services?.[key], fallback);
}

export function deployment({ cluster, nats, openSearch, s3 }: Wiring, plan: ServicePlan): DesiredOf<typeof Deployment> {
  const { key, name = nameOf(key), container = {}, pod = {}, podAnnotations, replicas, strategy } = plan;
  const { services, globalNodeSelector, globalTolerations = [] } = cluster.spec;
  const own = services?.[key] ?? {};
  const storage = plan.usesS3 ? s3 : undefined;
  const main = {
    name,
    ...serviceImage(cluster, key),
    ...container,
    env: [...nats.env, ...openSearch.env, ...(storage?.env ?? []), ...(container.env ?? [])],
    mounts: [...nats.mounts, ...(container.mounts ?? [])],
  };
  const tolerations = [...globalTolerations, ...(own.tolerations ?? [])];
  const pullSecrets = [...(own.imagePullSecrets ?? []), ...(pod.imagePullSecrets ?? [])].map((secret) => secret.name);
  const readAtStart = [plan.restartOn, storage?.restartOn, openSearch.restartOn];
  return workload(
    {
      name,
      selector: { ...selectorOf(key), ...plan.selector },
      podAnnotations,
      restartOn: readAtStart.some(Boolean) ? readAtStart : undefined,
      pod: {
        ...pod,
        containers: [main],
        nodeSelector: Object.keys(own.nodeSelector ?? {}).length > 0 ? own.nodeSelector : globalNodeSelector,
        tolerations: tolerations.length > 0 ? tolerations : undefined,
        imagePullSecrets: pullSecrets.length > 0 ? [...new Set(pullSecrets)].map((name) => ({ name })) : undefined,
      },
    },
    { replicas, strategy },
  );
}

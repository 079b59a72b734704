import { expect, test } from "vitest";
import { formatAmount } from "./amounts.ts";
import { askOf, partOf } from "./ask.ts";
import { eligibilityOf } from "./eligibility.ts";
import { podRequest } from "./pod-request.ts";
import { podSetsOf } from "./pod-sets.ts";

const container = (cpu: unknown, rest: object = {}) => ({ name: "c", resources: { requests: { cpu } }, ...rest });
const template = { spec: { containers: [container(1)] } };
const sidecar = (cpu: number) => container(cpu, { restartPolicy: "Always" });

test.each([
  ["containers add up", { containers: [container("250m"), container(0.5)] }, 750],
  [
    "a zero request falls back to the limit",
    { containers: [{ resources: { requests: { cpu: 0 }, limits: { cpu: 2 } } }] },
    2000,
  ],
  [
    "an init container runs beside earlier sidecars only",
    { containers: [container(1)], initContainers: [sidecar(1), container(5), sidecar(2)] },
    6000,
  ],
  [
    "sidecars run beside containers, and overhead is added",
    { containers: [container(1)], initContainers: [sidecar(2)], overhead: { cpu: "1m" } },
    3001,
  ],
  ["a request for the whole pod wins", { containers: [container(1)], resources: { requests: { cpu: 4 } } }, 4000],
])("%s", (_, spec, cpu) => {
  expect(podRequest(spec as any)).toEqual({ cpu });
});

test.each([
  ["batch/v1", "Job", { template, parallelism: 5, completions: 3 }, 3],
  ["batch/v1", "CronJob", { jobTemplate: { spec: { template, parallelism: 2 } } }, 2],
  ["apps/v1", "Deployment", { template }, 1],
  ["apps/v1", "StatefulSet", { template, replicas: 0 }, 0],
  [
    "ray.io/v1",
    "RayCluster",
    { headGroupSpec: { template }, workerGroupSpecs: [{ template, replicas: 2, numOfHosts: 2 }] },
    5,
  ],
  [
    "ray.io/v1",
    "RayJob",
    { rayClusterSpec: { headGroupSpec: { template }, workerGroupSpecs: [{ template, minReplicas: 3 }] } },
    4,
  ],
  [
    "kubeflow.org/v1",
    "PyTorchJob",
    { pytorchReplicaSpecs: { Master: { template }, Worker: { template, replicas: 3 } } },
    4,
  ],
  [
    "jobset.x-k8s.io/v1alpha2",
    "JobSet",
    { replicatedJobs: [{ replicas: 2, template: { spec: { template, parallelism: 3 } } }] },
    6,
  ],
  ["v1", "Service", { ports: [] }, 0],
])("the pods of a %s %s are counted", (apiVersion, kind, spec, pods) => {
  expect(askOf([partOf(podSetsOf({ apiVersion, kind, spec }), [])]).demand.cpu ?? 0).toBe(pods * 1000);
});

test("a node is eligible by selector, taints and required affinity", () => {
  const node = {
    name: "n1",
    labels: { zone: "a", gpus: "8" },
    taints: [{ key: "gpu", value: "yes", effect: "NoSchedule" }],
    allocatable: {},
  };
  const tolerations = [{ key: "gpu", value: "yes" }];
  const admits = (spec: object, selector?: Record<string, string>) =>
    eligibilityOf({ tolerations, ...spec }, selector).admits(node);
  const anyOf = (...nodeSelectorTerms: object[]) => ({
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  });
  const gpus = (operator: string) => ({ matchExpressions: [{ key: "gpus", operator, values: ["4"] }] });
  const named = (name: string) => ({ matchFields: [{ key: "metadata.name", operator: "In", values: [name] }] });
  const yes = [
    admits({}),
    admits({ tolerations: [{ operator: "Exists" }] }),
    admits({ nodeSelector: { zone: "a" } }, { zone: "b" }),
    admits(anyOf(named("n2"), gpus("Gt"))),
  ];
  const no = [
    admits({ tolerations: [{ key: "gpu", value: "yes", effect: "NoExecute" }] }),
    admits({}, { zone: "b" }),
    admits(anyOf(gpus("Lt"), named("n2"), {})),
  ];
  expect([yes, no]).toEqual([
    [true, true, true, true],
    [false, false, false],
  ]);
});

test("amounts read as people write them", () => {
  const amounts = [
    ["cpu", 1500],
    ["cpu", 3000],
    ["memory", 2 ** 34],
    ["memory", 16e9],
    ["nvidia.com/gpu", 1000],
  ] as const;
  expect(amounts.map(([resource, amount]) => formatAmount(resource, amount))).toEqual([
    "1500m",
    "3",
    "16Gi",
    "16G",
    "1000",
  ]);
});

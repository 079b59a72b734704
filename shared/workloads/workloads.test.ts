import { expect, test } from "vitest";
import { podSpec } from "./pods.ts";
import { awaitedRollout } from "./rollout.ts";

const deployment = { observedGeneration: 2, replicas: 1, readyReplicas: 1, updatedReplicas: 1 };
const daemonSet = { observedGeneration: 2, desiredNumberScheduled: 1, numberReady: 1, updatedNumberScheduled: 1 };

test.for([
  ["Deployment", deployment, undefined],
  ["Deployment", { ...deployment, replicas: 2 }, "Deployment w has 1 old pods left"],
  ["Deployment", { ...deployment, observedGeneration: 1 }, "Deployment w has changed, and its rollout has not begun"],
  ["DaemonSet", daemonSet, undefined],
  ["DaemonSet", { ...daemonSet, numberUnavailable: 1 }, "DaemonSet w has 1 pods unavailable"],
] as const)("a %s with the status %j awaits: %s", ([kind, status, awaited]) => {
  const metadata = { name: "w", uid: "", resourceVersion: "", generation: 2 };
  expect(awaitedRollout({ apiVersion: "apps/v1", kind, metadata, spec: {}, status })).toBe(awaited);
});

test.for([
  ["A=1 B=$(A) A=2", "A=2 B=$(A)"],
  ["A=1 B=$(A) A=$$(B)", "A=$$(B) B=$(A)"],
  ["URL=x HOST=h URL=$(HOST):1", "HOST=h URL=$(HOST):1"],
])("an overriding variable stands where references reach: %s", ([given, kept]) => {
  const envOf = (text = "") =>
    text.split(" ").map((pair) => ({ name: pair.split("=")[0]!, value: pair.split("=")[1] }));
  expect(podSpec({ containers: [{ name: "c", env: envOf(given) }] }).containers[0]?.env).toEqual(envOf(kept));
});

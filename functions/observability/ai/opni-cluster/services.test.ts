import { expect, test } from "vitest";
import type { OpniCluster, Services } from "./kind.ts";
import { servicePlans, unsupportedFields } from "./services.ts";

test("the workload drain's replicas either take effect or are reported", () => {
  const outcome = (drain: Services["drain"]) => {
    const cluster = { spec: { services: { drain } } } as OpniCluster;
    const plan = servicePlans(cluster).find(({ name }) => name === "opni-workload-drain");
    return [plan?.replicas, unsupportedFields(cluster)];
  };
  expect(outcome({ workload: { replicas: 2 } })).toEqual([undefined, ["spec.services.drain.workload.replicas"]]);
  expect(outcome({ workload: { replicas: 2, enabled: true } })).toEqual([2, []]);
  expect(outcome({ workload: { replicas: 2 }, enabled: true })).toEqual([2, []]);
});

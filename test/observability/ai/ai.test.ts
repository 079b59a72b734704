import { describe, expect, test } from "vitest";
import { gpuScenarios } from "./gpu.ts";
import { discoveryScenarios } from "./node-feature-discovery.ts";
import { clusterScenarios, modelScenarios } from "./opni-cluster.ts";
import { useWorld } from "./world.ts";

const world = useWorld();
const { pack } = world;

describe.concurrent("PretrainedModel", () => modelScenarios(world));
describe.concurrent("OpniCluster", () => clusterScenarios(world));
// These two run beside the others, each with its steps in order.
describe.concurrent("GPUs", () => describe.sequential("GpuPolicyAdapter and ClusterPolicy", () => gpuScenarios(pack)));
describe.concurrent("node features", () => describe.sequential("NodeFeatureDiscovery", () => discoveryScenarios(pack)));

describe("after all that", () => {
  test("no credential has reached NATS or the log", async () => {
    const contents = (await pack.natsContents()) + pack.replica.lines.join("\n");
    expect(contents.includes("opni-svc-drain")).toBe(true);
    // Every credential in the scenarios begins so.
    expect(contents.match(/.{0,100}hush-.{0,20}/g)).toBeNull();
  });
});

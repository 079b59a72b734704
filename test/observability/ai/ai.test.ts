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
    expect(world.generated).not.toEqual([]);
    const forms = ["hush-", ...world.generated].flatMap((text) => [text, ...inBase64(text)]);
    const leaks = forms.map((form) => contents.indexOf(form)).filter((at) => at >= 0);
    expect(leaks.map((at) => contents.slice(Math.max(0, at - 100), at + 40))).toEqual([]);
  });
});

/** What a text looks like inside base64, at each of the three offsets. */
function inBase64(text: string) {
  return [0, 1, 2].map((offset) =>
    Buffer.from(" ".repeat(offset) + text)
      .toString("base64")
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + text.length) * 4) / 3)),
  );
}

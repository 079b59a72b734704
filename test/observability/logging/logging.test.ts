import { describe, expect, test } from "vitest";
import { Flow, Output } from "../../../functions/observability/logging/fluentd/kinds.ts";
import { Logging } from "../../../functions/observability/logging/logging/kind.ts";
import { accessScenarios, fleetScenario } from "./access.ts";
import { fluentdScenarios } from "./fluentd.ts";
import { migrationScenario, opensearchScenarios } from "./opensearch.ts";
import { sampleScenarios } from "./samples.ts";
import { converge } from "./scene.ts";
import { shippingScenarios } from "./shipping.ts";
import { useWorld } from "./world.ts";

// One control plane serves all the part's scenarios, each in a namespace of its own.
const world = useWorld();
const { pack } = world;

describe("with a crash", () => migrationScenario(world));

describe("alone", () => {
  test("one resource of each kind converges without a timer", async () => {
    await pack.space("each");
    await converge(pack.kube, "each", world.server());
    expect((await pack.kube.get(Logging, "opni-opni"))?.status).toMatchObject({ state: "Ready" });
    // Every Logging without a loggingRef would take these.
    for (const kind of [Flow, Output]) await pack.kube.delete(kind, { namespace: "each", name: "opni" });
  });
  fleetScenario(world);
});

describe.concurrent("the logging part", () => {
  opensearchScenarios(world);
  accessScenarios(world);
  fluentdScenarios(world);
  shippingScenarios(world);
  sampleScenarios(world);
});

describe("after all that", () => {
  test("no credential has reached NATS or the log", async () => {
    const contents = (await pack.natsContents()) + world.log();
    expect(contents).toContain("opni-shipper");
    // Every credential in the scenarios begins so.
    expect(contents.match(/.{0,100}hush-.{0,20}/g)).toBeNull();
  });
});

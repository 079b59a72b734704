import { expect, test } from "vitest";
import { ConfigMap } from "watchbill";
import { checkConvergence, fixture, simulate, startCluster } from "watchbill/testing";
import greetingCheck from "../functions/greeting-check.ts";
import greeting from "../functions/greeting.ts";
import { Greeting } from "../functions/kinds.ts";

const world = fixture(Greeting, { metadata: { name: "world" }, spec: { to: "world" } });

test("a Greeting is published", async () => {
  const simulation = await simulate(greeting, { objects: [world] });
  const { writes } = await simulation.settle();
  expect(writes).toMatchObject([
    { verb: "create", kind: "ConfigMap", body: { data: { text: "Hello, world!" } } },
    { verb: "status", kind: "Greeting" },
  ]);
});

test("a second run writes nothing, and a crash at any write does no harm", async () => {
  await checkConvergence(greeting, { objects: [world] });
});

test("someone who may not create ConfigMaps is refused", async () => {
  const simulation = await simulate(greetingCheck, { allows: () => false });
  expect(await simulation.admit("CREATE", world)).toMatchObject({ allowed: false });
});

// The first run installs Kubernetes' servers, which takes a while.
test("it works on a real API server", { timeout: 600_000 }, async ({ onTestFinished }) => {
  const cluster = await startCluster({ controllers: false });
  onTestFinished(() => cluster.stop());
  await cluster.apply(Greeting, { metadata: { name: "crew" }, spec: { to: "crew", salutation: "Ahoy" } });
  await cluster.quiet();
  expect(await cluster.get(ConfigMap, "crew")).toMatchObject({ data: { text: "Ahoy, crew!" } });
});

import { expect, test } from "vitest";
import { Job, Node, Pod } from "watchbill";
import { checkConvergence, fixture, type ConvergenceOptions } from "watchbill/testing";
import { AppWrapper, QueueJob } from "./kinds.ts";
import queue from "./queue/index.ts";
import batch from "./workloads/index.ts";

const room = { cpu: "4", memory: "16Gi", pods: "110" };
const node = fixture(Node, {
  metadata: { name: "node" },
  status: { allocatable: room, capacity: room, conditions: [{ type: "Ready", status: "True" }] },
});
const template = {
  spec: {
    restartPolicy: "Never",
    containers: [{ name: "main", image: "work", resources: { requests: { cpu: "1" } } }],
  },
};
const complete = { status: { conditions: [{ type: "Complete", status: "True" }] } };

function wrapper(name: string, priority = 0) {
  const generictemplate = fixture(Job, { metadata: { name }, spec: { parallelism: 3, template } });
  const resources = { GenericItems: [{ generictemplate, completionstatus: "Complete" }] };
  return fixture(AppWrapper, { metadata: { name }, spec: { priority, resources } });
}

const check = ({ objects = [], ...options }: ConvergenceOptions) =>
  checkConvergence(
    { batch, queue },
    { crds: [new URL("crds", import.meta.url)], objects: [node, ...objects], ...options },
  );
const names = (objects: { metadata: { name: string } }[]) => objects.map(({ metadata }) => metadata.name);

test("a wrapper runs, is preempted, runs again and is deleted", { timeout: 60_000 }, async () => {
  const simulation = await check({
    objects: [wrapper("low")],
    settings: { preemption: true },
    async scenario(simulation) {
      await simulation.settle();
      expect(names(await simulation.list(Job))).toEqual(["low"]);
      await simulation.apply(AppWrapper, wrapper("high", 9));
      await simulation.advance(10_000);
      expect(names(await simulation.list(Job))).toEqual(["high"]);
      await simulation.patch(Job, "high", complete);
      await simulation.advance(40_000);
      expect(names(await simulation.list(Job))).toContain("low");
      for (const name of ["low", "high"]) await simulation.delete(AppWrapper, name);
      await simulation.advance(10_000);
    },
  });
  expect([await simulation.list(AppWrapper), await simulation.list(Job)]).toEqual([[], []]);
});

test("a QueueJob makes its pods, replaces one that fails, and is deleted", { timeout: 60_000 }, async () => {
  const simulation = await check({
    objects: [fixture(QueueJob, { metadata: { name: "q" }, spec: { taskSpecs: [{ replicas: 2, template }] } })],
    async scenario(simulation) {
      await simulation.settle();
      const [first = ""] = names(await simulation.list(Pod));
      await simulation.patch(Pod, first, { status: { phase: "Failed" } });
      await simulation.advance(30_000);
      expect((await simulation.list(Pod)).filter(({ status }) => status?.phase !== "Failed")).toHaveLength(2);
      await simulation.delete(QueueJob, "q");
      await simulation.advance(10_000);
    },
  });
  expect([await simulation.list(QueueJob), await simulation.list(Pod)]).toEqual([[], []]);
});

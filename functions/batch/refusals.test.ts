import { expect, test } from "vitest";
import { job, oneJob } from "../../test/batch/fixtures.ts";
import { NOW, snapshotOf, wrapperObject } from "../../test/batch/snapshots.ts";
import { decide } from "./decision/decide.ts";
import { STATUS } from "./labels.ts";
import { settle } from "./queue/holders.ts";
import { ordersFor } from "./queue/orders.ts";
import { problemOf } from "./refusals.ts";
import { settings } from "./settings.ts";
import { JOBS, workloadOf, WRAPPERS } from "./sources.ts";

function problemIn(namespace: string, requests: object = { cpu: 1 }) {
  const wrapper: any = wrapperObject("w", oneJob("j", 1, requests));
  wrapper.metadata.namespace = namespace;
  return problemOf(WRAPPERS[0]!, wrapper, settings.parse({}));
}

function jobWith(status: object): any {
  const annotations = { [STATUS]: JSON.stringify({ uid: "j", ...status }) };
  return { ...job("j", 1, { cpu: 1 }), metadata: { name: "j", uid: "j", annotations } };
}

test("nothing is dispatched where admission does not look", () => {
  const skipped = "watchbill-lab knative-serving kourier-system istio-system contour-internal openfaas openfaas-fn";
  for (const namespace of skipped.split(" ")) expect(problemIn(namespace)).toContain("cannot be checked");
  for (const namespace of ["default", "my-watchbill-lab", "kubeflow"]) expect(problemIn(namespace)).toBeUndefined();
});

test("resources are few, and have proper names", () => {
  const many = (length: number) => Object.fromEntries(Array.from({ length }, (_, at) => [`example.com/r${at}`, 1]));
  expect(problemIn("default", { ["x".repeat(100_000)]: 1 })).toMatch(/^.{1,200} is not the name of a resource$/);
  expect(problemIn("default", many(33))).toContain("at most 32");
  expect(problemIn("default", many(32))).toBeUndefined();
});

test("an order stays small, whatever its reason quotes", async () => {
  const wrappers = [wrapperObject("w", oneJob("j", 1, { ["x".repeat(100_000)]: -1 }))];
  const snapshot = await snapshotOf({ nodes: [], wrappers });
  const orders = ordersFor(snapshot, decide(snapshot), []);
  expect(orders).toMatchObject([{ cause: "invalid" }]);
  expect(JSON.stringify(orders).length).toBeLessThan(1000);
});

test.each([
  { notBefore: { toString: 1 } },
  { controllerfirsttimestamp: 5 },
  { attempt: -1 },
  { ending: "soon" },
  { attempt: 1, state: "Completed" },
  { attempt: 1, uid: "another" },
])("a Job's status of %j counts as none", (status) => {
  expect(JOBS.statusOf(jobWith(status))).toEqual({});
  expect(workloadOf(JOBS, jobWith(status))).toMatchObject({ attempt: 0, leaving: false });
});

test("a Job's word for its grant is taken only while the ledger is rebuilt", () => {
  const seen = { workloads: new Map([["j", workloadOf(JOBS, jobWith({ attempt: 1 }))]]), clusters: [], subtrees: [] };
  expect(settle([], seen, NOW)).toMatchObject([{ evicted: expect.stringContaining("no record") }]);
  const rebuilt = settle([], seen, NOW, { rebuilding: true });
  expect(rebuilt.map(({ uid, evicted }) => [uid, evicted])).toEqual([["j", undefined]]);
  expect(settle(rebuilt, seen, NOW)).toEqual(rebuilt);
});

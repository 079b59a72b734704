import { expect, test } from "vitest";
import { McadSchedulingSpec, QueueJob } from "../../../functions/batch/public.ts";
import { Job, Pod } from "../../../shared/index.ts";
import { job, oneJob, podSpec, wrapping } from "../fixtures.ts";
import { eventually } from "../pack.ts";
import { annotate, pack } from "./scene.ts";

test("21. a QueueJob makes its pods, replaces those that fail, and completes", async () => {
  const task = (replicas: number) => ({
    replicas,
    template: { metadata: { labels: { role: "worker" } }, spec: podSpec({ cpu: 1 }) },
  });
  await pack.kube.create(QueueJob, "nine", { spec: { taskSpecs: [task(9)] } });
  const spec = { schedulerName: "s", schedulingSpec: { minAvailable: 3 }, taskSpecs: [task(1), task(2)] };
  const { uid } = (await pack.kube.create(QueueJob, "q", { spec })).metadata;
  await pack.reaches("q", { pending: 3, minAvailable: 3 }, QueueJob);
  await pack.waits("nine", /9 needed/, QueueJob);
  const owned = { ownerReferences: [{ uid, controller: true }] };
  const pods = await pack.kube.list(Pod);
  expect(pods).toMatchObject(
    Array(3).fill({ metadata: { ...owned, labels: { role: "worker" } }, spec: { schedulerName: "s" } }),
  );
  expect(await pack.kube.get(McadSchedulingSpec, "q")).toMatchObject({ metadata: owned, spec: { minAvailable: 3 } });

  await pack.setPhase(pods[0]!.metadata, "Failed");
  await pack.reaches("q", { pending: 3, failed: 1 }, QueueJob);
  const all = await pack.kube.list(Pod);
  expect(all).toHaveLength(4);
  for (const { metadata, status } of all) if (status?.phase === "Pending") await pack.setPhase(metadata, "Succeeded");
  await pack.reaches("q", { state: "Completed", Succeeded: 3, failed: 1 }, QueueJob);
  await eventually(pack.ledger, []);
});

test("a label queues a plain Job, in the same queue", async () => {
  const suspended = async () => (await pack.kube.get(Job, "plain"))?.spec?.suspend;
  await pack.start("holder", oneJob("holder", 2, 4));
  const labels = { "batch.watchbill.dev/queue": "true" };
  const created = await pack.kube.create(Job, "plain", { ...job("plain", 2, { cpu: 4 }), metadata: { labels } });
  expect(created.spec?.suspend).toBe(true);
  await eventually(
    async () => (await pack.kube.get(Job, "plain"))?.metadata.annotations?.["batch.watchbill.dev/status"],
    expect.stringContaining("8 needed, 0 free"),
  );
  await pack.submit("later", oneJob("later", 2, 4));
  await pack.remove("holder");
  await eventually(suspended, false);
  await pack.waits("later", /cpu/);

  // Suspending it by hand gives its room away until it is let go on.
  await pack.kube.patch(Job, "plain", { spec: { suspend: true } });
  await pack.runs("later");
  await pack.remove("later");
  expect(JSON.parse(await pack.queue("-o", "json"))).toMatchObject([
    { kind: "Job", name: "plain", position: 1, demand: { cpu: "8" }, reason: "on hold" },
  ]);
});

test("a Job that claims a grant in its annotation is not started", async () => {
  const STATUS = "batch.watchbill.dev/status";
  const noted = async () => JSON.parse((await pack.kube.get(Job, "claims"))?.metadata.annotations?.[STATUS] ?? "{}");
  const labels = { "batch.watchbill.dev/queue": "true" };
  const { metadata } = await pack.kube.create(Job, "claims", {
    ...job("claims", 9, { cpu: 4 }),
    metadata: { labels },
  });
  await eventually(noted, { state: "Pending" });
  await annotate(Job, "claims", { [STATUS]: JSON.stringify({ uid: metadata.uid, attempt: 1 }) });
  await eventually(noted, { state: "Pending", releasedAttempt: 1 });
  expect(await pack.kube.get(Job, "claims")).toMatchObject({ metadata: { generation: 1 }, spec: { suspend: true } });
});

test("a Job gets its time to live once it has finished, so one that is deleted sooner is a loss", async () => {
  const names = ["done", "gone"];
  for (const name of names) {
    const generictemplate = job(name, 1, {}, { ttlSecondsAfterFinished: 0 });
    await pack.start(name, wrapping([{ generictemplate, completionstatus: "Complete" }]));
  }
  const ttl = async () => (await pack.kube.get(Job, "done"))?.spec?.ttlSecondsAfterFinished;
  expect(await ttl()).toBeUndefined();
  await Promise.all([pack.complete("done"), pack.cluster.kubectl(["delete", "job", "gone"])]);
  await pack.reaches("gone", { state: "Pending", numberOfRequeueings: 1 });
  await pack.reaches("done", { state: "Completed" });
  expect(await ttl()).toBe(0);
});

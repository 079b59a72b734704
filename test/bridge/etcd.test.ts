import { expect, test } from "vitest";
import { ConfigMap } from "../../shared/index.ts";
import { shareCluster, summary } from "./rig.ts";

// Without the cache, compaction expires resourceVersions at once.
const setUp = shareCluster({ apiServerArgs: ["--watch-cache=false"] });

test("W6: a resume point that etcd has compacted away leads to a relist", async () => {
  const rig = await setUp();
  await rig.create("gone");
  const first = await rig.bridge();
  await first.stop();
  await rig.kube.delete(rig.kind, "gone");
  await rig.create("new");
  await rig.cluster.compactEtcd();
  const second = await rig.bridge();

  await expect.poll(() => rig.summaries()).toEqual(["created gone", "created new", "deleted gone"]);
  expect(rig.proxy.lists()).toHaveLength(2);
  expect(second.lines.join("")).toContain("too old");
});

test("G5: STATE follows a restored etcd back, also where the revision has passed the old resume point again", async () => {
  const rig = await setUp();
  await Promise.all(["reverted", "revived", "untouched"].map((name) => rig.create(name, { n: 0 })));
  const snapshot = await rig.cluster.snapshotEtcd();
  const change = async () => {
    await rig.update("reverted", { n: 1 });
    await rig.kube.delete(rig.kind, "revived");
    await rig.create("lost");
    await rig.converged();
  };
  const expectUndone = async (after: number) => {
    await rig.converged();
    const since = async () => (await rig.events()).filter(({ origin }) => origin === "relist").slice(after);
    await expect
      .poll(async () => (await since()).map(summary).sort())
      .toEqual(["created revived", "deleted lost", "updated reverted"]);
  };

  const running = await rig.bridge();
  await change();
  await rig.cluster.restoreEtcd(snapshot);
  // The bridge may be deep in its backoff by now.
  await expect.poll(() => running.problems(), { timeout: 60_000 }).toEqual([]);
  await expectUndone(0);

  await change();
  await running.stop();
  const resumePoint = BigInt((await rig.checkpoint())!.resume!.resourceVersion);
  await rig.cluster.restoreEtcd(snapshot);
  for (let index = 0, revision = 0n; revision <= resumePoint; index++) {
    revision = BigInt((await rig.kube.create(ConfigMap, `filler-${index}`)).metadata.resourceVersion);
  }
  await rig.bridge();
  await expectUndone(3);
}, 150_000);

test("G5, J2: a resourceVersion that a restored etcd gives to other content is still a change", async () => {
  const rig = await setUp();
  await rig.create("a", { text: "first" });
  const snapshot = await rig.cluster.snapshotEtcd();
  const first = await rig.bridge();
  // Leaves room for whatever the API server writes as it starts.
  for (let n = 0; n < 40; n++) await rig.update("a", { text: `before ${n}` });
  await rig.converged();
  await first.stop();
  const { resourceVersion } = (await rig.kube.get(rig.kind, "a"))!.metadata;

  await rig.cluster.restoreEtcd(snapshot);
  await expect.poll(() => rig.kube.get(rig.kind, "a").catch(() => {})).toBeDefined();
  let reached = 0n;
  for (let n = 0; reached < BigInt(resourceVersion); n++) {
    reached = BigInt((await rig.update("a", { text: `after ${n}` })).metadata.resourceVersion);
  }
  await rig.bridge();

  await rig.converged();
  expect((await rig.events()).at(-1)).toMatchObject({
    resourceversion: String(reached),
    previousversion: resourceVersion,
    data: { object: { spec: { text: expect.stringContaining("after") } }, previous: { spec: { text: "before 39" } } },
  });
});

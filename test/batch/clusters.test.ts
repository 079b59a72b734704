import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { AppWrapper } from "../../functions/batch/kinds.ts";
import { textOf } from "../../infra/nats/bus.ts";
import { openPlatform } from "../../infra/nats/layout.ts";
import { ConfigMap, defineCluster, inCluster, Job, keyOf, reconciler, Secret, watch } from "../../shared/index.ts";
import { startRuntime } from "../support/runtime.ts";
import { readAll, withBus } from "../support/streams.ts";
import { addNode, oneJob } from "./fixtures.ts";
import { eventually, startPack, type Pack } from "./pack.ts";

let hub: Pack;
let small: Pack;
let large: Pack;
const tokens: string[] = [];

const kubeconfig = (name: string) => ({ namespace: "default", name });
const inline = async ({ cluster }: Pack) =>
  JSON.parse(await cluster.kubectl(["config", "view", "--flatten", "--raw", "-o", "json"]));

beforeAll(async () => {
  [hub, small, large] = await Promise.all([startPack(), startPack(), startPack()]);
  for (const [name, member, cpu] of [
    ["small", small, 2],
    ["large", large, 8],
  ] as const) {
    const config = await inline(member);
    tokens.push(config.users[0].user.token);
    await hub.kube.create(Secret, name, { stringData: { kubeconfig: JSON.stringify(config) } });
    await addNode(member.kube, "n1", { cpu });
  }
});

afterAll(() => Promise.all([hub, small, large].map((pack) => pack?.stop())));

test("any function can watch and write another cluster, once its Secret is usable", async () => {
  const theirs = inCluster(ConfigMap, defineCluster({ name: "east", kubeconfig: kubeconfig("east") }));
  const mirror = reconciler({
    for: ConfigMap,
    selector: "mirror=true",
    writes: [theirs],
    watches: [watch(theirs, { map: (copy) => [keyOf(copy)] })],
    async reconcile({ metadata, data }, ctx) {
      await ctx.patch(ConfigMap, (await ctx.get(ConfigMap, metadata))!, {
        metadata: { annotations: { seen: "true" } },
      });
      await ctx.apply(theirs, { metadata: { name: metadata.name }, data });
    },
  });
  const config = await inline(small);
  const withPlugin = { ...config, users: [{ ...config.users[0], user: { exec: { command: "true" } } }] };
  await hub.kube.create(Secret, "east", { stringData: { kubeconfig: JSON.stringify(withPlugin) } });
  await hub.kube.create(ConfigMap, "notice", { metadata: { labels: { mirror: "true" } }, data: { text: "hello" } });

  const runtime = await startRuntime(hub.cluster, { functions: { mirror } });
  try {
    await eventually(
      async () => runtime.problems().join(),
      expect.stringMatching(/ConfigMap\/v1@east: cannot use the Secret default\/east.*"exec"/),
    );
    await eventually(() => hub.kube.get(ConfigMap, "notice"), { metadata: { annotations: { seen: "true" } } });
    await hub.kube.patch(Secret, "east", { stringData: { kubeconfig: JSON.stringify(config) } });
    await eventually(() => small.kube.get(ConfigMap, "notice"), { data: { text: "hello" } });
    await small.kube.patch(ConfigMap, "notice", { data: { text: "drift" } });
    await eventually(() => small.kube.get(ConfigMap, "notice"), { data: { text: "hello" } });
    await runtime.ready();
  } finally {
    await runtime.stop();
  }
});

describe("22. a hub", () => {
  const agentConfigs = ["small", "large"].map((name) => ({
    name,
    kubeconfig: kubeconfig(name),
    labels: { size: name },
  }));
  const settings = { dispatcher: true, agentConfigs };

  beforeAll(() => Promise.all([hub.restart(settings), large.restart({})]));

  test("copies a wrapper to the member with room, mirrors it, and deletes it after a restart", async () => {
    await hub.submit("w", oneJob("w", 1, 4), { labels: { team: "red" } });
    await hub.reaches("w", { state: "Running", isdispatched: true, cluster: "large" });
    expect(await large.kube.get(AppWrapper, "w")).toMatchObject({
      metadata: { labels: { IsDispatched: "true", team: "red" } },
    });
    expect([await small.kube.list(AppWrapper), await hub.kube.list(Job)]).toEqual([[], []]);
    await large.addPodOf("w", "w-0", "n1");
    await hub.reaches("w", { queuejobstate: "Running", running: 1 });

    // The member's pod is this wrapper's charge, and no second one.
    await hub.start("rest", oneJob("rest", 1, 4));
    await large.complete("rest");
    await hub.reaches("rest", { state: "Completed", canrun: false });

    await hub.restart(settings);
    await large.setPhase("w-0", "Failed");
    await Promise.all([hub.remove("w"), hub.remove("rest")]);
    expect([await large.kube.list(AppWrapper), await large.kube.list(Job)]).toEqual([[], []]);
  });

  test("goes on without a member that is down, and keeps what it has there", async () => {
    const clusterScheduling = { clusterSelector: { matchLabels: { size: "small" } } };
    await hub.submit("pinned", oneJob("pinned", 1, 1, { schedulingSpec: { clusterScheduling } }));
    await hub.reaches("pinned", { isdispatched: true, cluster: "small" });
    await small.cluster.apiServer.stop();
    await eventually(() => hub.replicas[0]!.fetch("/readyz"), { status: 503, text: expect.stringContaining("@small") });
    await hub.kube.delete(AppWrapper, "pinned");
    await hub.submit("stranded", oneJob("stranded", 1, 1, { schedulingSpec: { clusterScheduling } }));
    await hub.start("other", oneJob("other", 1, 1));
    expect([await hub.status("pinned"), await hub.ledger()]).toMatchObject([
      { cluster: "small" },
      expect.arrayContaining(["pinned"]),
    ]);

    await small.cluster.apiServer.start();
    await eventually(() => hub.kube.get(AppWrapper, "pinned"), undefined, 60_000);
    await eventually(
      async () => (await small.kube.list(AppWrapper)).map(({ metadata }) => metadata.name),
      ["stranded"],
      60_000,
    );
  });

  test("keeps the members' credentials out of NATS and its log", async () => {
    const stored = await withBus(hub.cluster.natsUrl, async (bus) => {
      const { state, events, control } = await openPlatform(bus, "read");
      return (await Promise.all([state, events, control].map((stream) => readAll(stream)))).flat();
    });
    const everything = [...stored.map(({ data }) => textOf(data)), ...hub.replicas[0]!.lines].join("\n");
    expect(everything).toMatch(/"cluster":"large-[0-9a-f]{12}"/);
    const { data } = (await hub.kube.get(Secret, "large"))!;
    for (const secret of [...tokens, data!.kubeconfig!]) expect(everything.includes(secret)).toBe(false);
  });
});

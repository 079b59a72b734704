import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { ConfigMap, reconciler } from "../../shared/index.ts";
import { startApiProxy, type ApiProxy } from "../support/api-proxy.ts";
import { startRuntime, type TestRuntime } from "../support/runtime.ts";
import { anyKind, puppet, useWorld } from "./world.ts";

const Racer = anyKind("Racer");
const { reconcile, act } = puppet(Racer);
// The world's own runtime only keeps the audit log; the one under test goes through a proxy.
const world = useWorld({ roles: ["audit"] }, { namespaced: [Racer] });
let proxy: ApiProxy;
let runtime: TestRuntime;

beforeAll(async () => {
  proxy = await startApiProxy(world.cluster.kubeconfig, join(world.cluster.directory, "proxy.kubeconfig"));
  const functions = { racer: reconciler({ for: Racer, owns: [ConfigMap], reconcile }) };
  runtime = await (await startRuntime({ ...world.cluster, kubeconfig: proxy.kubeconfig }, { functions })).ready();
});
afterAll(async () => {
  await runtime?.stop();
  await proxy?.stop();
});

const published = async () =>
  (await runtime.telemetry.metrics.events.get()).values.reduce((sum, { value }) => sum + value, 0);

/** Drops the events of a kind's watch. Its result expires the watch, so that the bridge lists again. */
function blind(plural: string) {
  const watch = proxy.watches().findLast(({ path, open }) => open && path.endsWith(plural))!;
  watch.onLine = () => {};
  return () => {
    proxy.once(
      ({ verb, path }) => verb === "watch" && path === watch.path,
      (call) => call.refuse(410),
    );
    watch.response.end();
  };
}

test("an echo that arrives before the write's reply does not wake the key", async () => {
  await act(world.kube, "early", async (ctx) => {
    const before = await published();
    proxy.once(
      ({ method }) => method === "PATCH",
      ({ response }) => {
        // The reply is complete only once the event has had time to reach the key.
        const end = response.end.bind(response);
        const held: Buffer[] = [];
        response.write = (chunk: Buffer) => held.push(chunk) > 0;
        response.end = () => {
          void vi
            .waitUntil(async () => (await published()) > before, 10_000)
            .then(() => sleep(200))
            .then(() => end(Buffer.concat(held)));
          return response;
        };
      },
    );
    await ctx.setStatus({ done: true });
    expect(await published()).toBeGreaterThan(before);
  });
  await world.settlesAt("racer", "early", 1);
});

test("a relist that folds our write together with someone else's wakes the key", async () => {
  await act(world.kube, "folded", (ctx) => ctx.apply(ConfigMap, { metadata: { name: "folded" } }));
  await world.settlesAt("racer", "folded", 1);
  const expire = blind("configmaps");
  await world.kube.patch(ConfigMap, "folded", { data: { theirs: "1" } });
  await act(world.kube, "folded", (ctx) => ctx.apply(ConfigMap, { metadata: { name: "folded" }, data: { ours: "1" } }));
  await world.settlesAt("racer", "folded", 2);
  expire();
  await world.settlesAt("racer", "folded", 3);
});

test("G3: while the cache is blind to a kind, later runs still see the key's own writes to it", async () => {
  await expect.poll(() => proxy.watches().some(({ path, open }) => open && path.endsWith("configmaps"))).toBe(true);
  blind("configmaps");
  const look = () =>
    act(world.kube, "blind", async (ctx) => [
      (await ctx.get(ConfigMap, "blind"))?.data,
      (await ctx.list(ConfigMap, { selector: "blind" })).length,
    ]);
  const desired = { metadata: { name: "blind", labels: { blind: "yes" } }, data: { a: "1" } };
  const child = await act(world.kube, "blind", (ctx) => ctx.apply(ConfigMap, desired));
  expect(await look()).toEqual([{ a: "1" }, 1]);
  await act(world.kube, "blind", (ctx) => ctx.delete(ConfigMap, child));
  expect(await look()).toEqual([undefined, 0]);
});

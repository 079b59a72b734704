import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Tenant, TenantResourceQuota } from "../../functions/tenancy/kinds.ts";
import { Namespace, Quantity, ResourceQuota, type ObjectOf, type Pod } from "../../shared/index.ts";
import { readRuns } from "../support/streams.ts";
import { condition, usePack } from "./pack.ts";

const pack = usePack({ auditLog: true });

const INITIAL = { cpu: "8", memory: "8Gi" };
const coreQuota = (namespace: string) => ({ namespace, name: "core-quota" });
const inSeconds = (seconds: number) => new Date(Date.now() + seconds * 1000).toISOString();
const edit = (name: string, spec: object) => pack.kube.patch(TenantResourceQuota, name, { spec });
const reaches = (name: string, status: object) => pack.reaches(TenantResourceQuota, name, status);
const specOf = async (name: string) => (await pack.kube.get(TenantResourceQuota, name))!.spec;
const claimsOf = async (name: string) => Object.keys((await specOf(name)).claim);

describe("the budget", () => {
  test("is claims less drops, never below 0, and only of what is claimed", async () => {
    await pack.establish("sums");
    await pack.createQuota("sums", {
      claim: {
        initial: { resourcelist: { cpu: 0.1, memory: "1.5Gi", pods: 3 }, expiry: null },
        "node-1.example.org": { resourcelist: { cpu: 0.2, memory: "512Mi" }, expiry: "9999-12-31T23:59:59+02:00" },
      },
      drop: { fine: { resourcelist: { pods: "5", services: 1 } } },
    });
    const quota = await reaches("sums", { state: "Applied", failed: 0 });
    expect(await pack.limits("sums")).toEqual({ cpu: "300m", memory: "2Gi", pods: "0" });
    expect(condition(quota, "Ready")?.status).toBe("True");
    expect(await pack.events(TenantResourceQuota, "sums")).toEqual(["Normal Applied"]);

    await edit("sums", { claim: { initial: null } });
    await expect.poll(() => pack.limits("sums")).toEqual({ cpu: "200m", memory: "512Mi" });
    await edit("sums", { claim: { "node-1.example.org": null } });
    await reaches("sums", { state: "Applied", message: expect.stringContaining("unlimited") });
    expect((await pack.limits("sums")) ?? {}).toEqual({});
  });

  test("is restored when core-quota is edited or deleted", async () => {
    await pack.establishWithQuota("edited");
    await pack.kube.patch(ResourceQuota, coreQuota("edited"), {
      spec: { hard: { cpu: "99", memory: null, pods: "1" } },
    });
    await expect.poll(() => pack.limits("edited")).toEqual(INITIAL);
    await pack.kube.delete(ResourceQuota, coreQuota("edited"));
    await expect.poll(() => pack.limits("edited")).toEqual(INITIAL);
  });

  test("goes with its TenantResourceQuota, and other quotas stay", async () => {
    await pack.establishWithQuota("lifted");
    await pack.kube.create(ResourceQuota, { namespace: "lifted", name: "own" }, { spec: { hard: { pods: "1" } } });
    await pack.kube.delete(TenantResourceQuota, "lifted");
    await expect.poll(() => pack.kube.get(TenantResourceQuota, "lifted")).toBeUndefined();
    expect(await pack.kube.list(ResourceQuota, "lifted")).toMatchObject([{ metadata: { name: "own" } }]);
  });
});

describe("expiry", () => {
  test("takes a claim away on time, although every replica restarted meanwhile", async () => {
    await pack.establishWithQuota("burst");
    const expiry = inSeconds(10);
    await edit("burst", {
      claim: { burst: { resourcelist: { cpu: 4, memory: "4Gi" }, expiry } },
      drop: { fee: { resourcelist: { cpu: "500m" } } },
    });
    await expect.poll(() => pack.limits("burst")).toEqual({ cpu: "11500m", memory: "12Gi" });
    await pack.stop();
    await pack.start();
    await expect.poll(() => pack.limits("burst")).toEqual({ cpu: "7500m", memory: "8Gi" });
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(expiry));
    await expect.poll(() => claimsOf("burst")).toEqual(["initial"]);
    expect(condition(await reaches("burst", { state: "Applied" }), "Ready")?.observedGeneration).toBe(3);
  });

  test("in the past acts at once, and each later one in its turn", async () => {
    await pack.establishWithQuota("turns");
    await edit("turns", {
      claim: { old: { resourcelist: { cpu: 100 }, expiry: "2020-01-01T00:00:00Z" } },
      drop: {
        first: { resourcelist: { cpu: 1 }, expiry: inSeconds(1) },
        second: { resourcelist: { cpu: 2 }, expiry: inSeconds(2) },
      },
    });
    await expect.poll(() => specOf("turns")).toEqual({ claim: { initial: expect.anything() }, drop: {} });
    expect(await pack.limits("turns")).toEqual(INITIAL);
  });

  test("does not wait for a tenant", async () => {
    await pack.createQuota("early", { claim: { trial: { resourcelist: { cpu: 1 }, expiry: inSeconds(1) } } });
    await expect.poll(() => claimsOf("early")).toEqual([]);
    await reaches("early", { state: "Pending" });
  });
});

describe("eligibility", () => {
  const waitsFor = (name: string, reason: string) =>
    reaches(name, { state: "Pending", failed: 0, conditions: [{ type: "Ready", status: "False", reason }] });

  test("needs a namespace whose labels name a living Tenant of this cluster", async () => {
    await pack.createQuota("plain");
    await waitsFor("plain", "NamespaceMissing");
    await pack.kube.create(Namespace, "plain");
    const theirs = await pack.kube.create(ResourceQuota, coreQuota("plain"), { spec: { hard: { pods: "1" } } });
    await waitsFor("plain", "NotATenantNamespace");

    await pack.establish("landlord");
    const { "kubernetes.io/metadata.name": _, ...real } = (await pack.kube.get(Namespace, "landlord"))!.metadata
      .labels!;
    const label = (labels: object) =>
      pack.kube.patch(Namespace, "plain", { metadata: { labels: { ...real, ...labels } } });
    await label({ "edge-net.io/tenant-uid": "earlier" });
    await waitsFor("plain", "TenantMissing");
    await label({ "edge-net.io/cluster-uid": "elsewhere" });
    await waitsFor("plain", "NotATenantNamespace");
    await label({});
    await reaches("plain", { state: "Failure", message: "Namespace plain belongs to Tenant landlord" });

    await pack.kube.delete(TenantResourceQuota, "plain");
    await expect.poll(() => pack.kube.get(TenantResourceQuota, "plain")).toBeUndefined();
    expect(await pack.kube.get(ResourceQuota, coreQuota("plain"))).toEqual(theirs);
  });

  test("holds changes back while the tenant is disabled", async () => {
    await pack.establishWithQuota("resting");
    await pack.kube.patch(Tenant, "resting", { spec: { enabled: false } });
    await waitsFor("resting", "TenantDisabled");
    await edit("resting", { claim: { more: { resourcelist: { cpu: 1 } } } });
    await reaches("resting", { state: "Pending", message: "Tenant resting is disabled" });
    expect(await pack.limits("resting")).toEqual(INITIAL);
    await pack.kube.patch(Tenant, "resting", { spec: { enabled: true } });
    await reaches("resting", { state: "Applied" });
    expect(await pack.limits("resting")).toEqual({ cpu: "9", memory: "8Gi" });
  });
});

describe("bad input", () => {
  const cpu = "spec.claim.bad.resourcelist.cpu: expected a quantity";
  const expiry = "spec.claim.bad.expiry: expected an RFC 3339 time";

  test.each([
    ["word", { resourcelist: { cpu: "lots" } }, `${cpu} such as 2, 500m or 8Gi, found "lots"`],
    ["exponent", { resourcelist: { cpu: "1e999999999" } }, cpu],
    ["negative", { resourcelist: { cpu: -1 } }, `${cpu} of 0 or more, found -1`],
    ["nested", { resourcelist: { cpu: { cores: 1 } } }, cpu],
    ["no-list", {}, "spec.claim.bad.resourcelist: expected a map"],
    ["vague-time", { resourcelist: {}, expiry: "June 5" }, expiry],
    ["no-such-day", { resourcelist: {}, expiry: "2030-02-30T00:00:00Z" }, expiry],
    ["no-zone", { resourcelist: {}, expiry: "2030-01-01T00:00:00" }, expiry],
    ["no-such-resource", { resourcelist: { gpus: 1 } }, "spec.hard[gpus]"],
    ["half-a-pod", { resourcelist: { pods: 0.5 } }, "spec.hard[pods]"],
  ])("%s: names the field, keeps the last limits, and recovers", async (name, bad, message) => {
    await pack.establishWithQuota(name);
    await edit(name, { claim: { bad } });
    await reaches(name, { state: "Failure", failed: 1, message: expect.stringContaining(message) });
    expect(await pack.events(TenantResourceQuota, name)).toContain("Warning InvalidSpec");
    expect(await pack.limits(name)).toEqual(INITIAL);
    await edit(name, { claim: { bad: null } });
    await reaches(name, { state: "Applied", failed: 0 });
  });
});

test("quantities are printed as the API server prints them", async () => {
  const suffixes = ["", "n", "u", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti", "e0", "e4", "E+6", "e-2", "e-11"];
  const whole = fc.oneof(fc.nat(999_999), fc.constantFrom(0, 1, 1000, 1023, 1024, 2048, 128_000));
  const fraction = fc.oneof(fc.stringMatching(/^\d{0,11}$/), fc.constantFrom("", "5", "25", "001"));
  // The server repeats a text that looks canonical. Trailing zeros make it work the form out.
  const texts = fc
    .sample(fc.tuple(whole, fraction, fc.constantFrom(...suffixes)), { seed: 1024, numRuns: 1000 })
    .map(([digits, decimals, suffix]) => `${digits}.${decimals}000${suffix}`)
    .concat("1.000P", "9.000E", "1024.000Pi", "7.500Ei");
  // Unlike a list of resources, the size of a volume is not rounded to thousandths.
  const volumes = texts.map((sizeLimit, position) => ({ name: `v${position}`, emptyDir: { sizeLimit } }));
  const { spec } = await pack.kube.api.json<ObjectOf<typeof Pod>>({
    method: "POST",
    path: "/api/v1/namespaces/default/pods",
    query: { dryRun: "All" },
    body: JSON.stringify({
      metadata: { name: "sizes" },
      spec: { containers: [{ name: "c", image: "none" }], volumes },
    }),
  });
  expect(texts.map((text) => [text, Quantity.parse(text).toString()])).toEqual(
    texts.map((text, position) => [text, spec?.volumes?.[position]?.emptyDir?.sizeLimit]),
  );
});

describe("at rest", () => {
  const writes = async () =>
    (await pack.cluster.auditEvents())
      .filter(({ verb, userAgent }) => userAgent?.startsWith("watchbill") && !["get", "list", "watch"].includes(verb))
      .map(({ verb, requestURI }) => `${verb} ${requestURI}`);
  const runs = () => readRuns(pack.cluster.natsUrl, "campus");

  /** Stillness can only be seen by waiting. */
  async function untilStill() {
    for (let before = -1, now = 0; now !== before; await sleep(1000)) [before, now] = [now, (await runs()).length];
  }

  test("nothing is written after a restart, nor when every key runs again", async () => {
    await Promise.all([
      pack.establishWithQuota("settled"),
      pack.establish("skipped", { clusternetworkpolicy: true }),
      pack.createTenant("off", { enabled: false }),
      pack.createTenant("default"),
      pack.createQuota("broken", { claim: { initial: { resourcelist: { cpu: "lots" } } } }),
      pack.createQuota("homeless"),
    ]);
    await reaches("homeless", { state: "Pending" });
    await untilStill();
    const [written, finished] = [await writes(), (await runs()).length];
    expect(written.length).toBeGreaterThan(0);

    await pack.stop();
    await pack.start();
    await untilStill();
    expect(await runs()).toHaveLength(finished);

    await pack.stop();
    await pack.configure({ systemNamespaces: ["default", "staff-*"] });
    await pack.start();
    const keys = [...(await pack.kube.list(Tenant)), ...(await pack.kube.list(TenantResourceQuota))];
    await expect.poll(async () => (await runs()).length).toBeGreaterThanOrEqual(finished + keys.length);
    await untilStill();
    expect(await writes()).toEqual(written);

    await pack.createTenant("staff-room");
    await pack.reaches(Tenant, "staff-room", { state: "Failure", message: expect.stringContaining("reserved") });
  });
});

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Tenant, TenantResourceQuota } from "../../../functions/tenancy/kinds.ts";
import { Namespace, Pod, Quantity, ResourceQuota, type ObjectOf } from "../../../shared/index.ts";
import { eventually } from "../eventually.ts";
import { inSeconds } from "../manifests.ts";
import { condition, pack } from "../pack.ts";

const INITIAL = { cpu: "8", memory: "8Gi" };
const coreQuota = (namespace: string) => ({ namespace, name: "core-quota" });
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
    await eventually(() => pack.limits("sums")).toEqual({ cpu: "200m", memory: "512Mi" });
    await edit("sums", { claim: { "node-1.example.org": null } });
    await reaches("sums", { state: "Applied", message: expect.stringContaining("unlimited") });
    expect((await pack.limits("sums")) ?? {}).toEqual({});
  });

  test("is restored when core-quota is edited or deleted", async () => {
    await pack.establishWithQuota("edited");
    await pack.kube.patch(ResourceQuota, coreQuota("edited"), {
      spec: { hard: { cpu: "99", memory: null, pods: "1" } },
    });
    await eventually(() => pack.limits("edited")).toEqual(INITIAL);
    await pack.kube.delete(ResourceQuota, coreQuota("edited"));
    await eventually(() => pack.limits("edited")).toEqual(INITIAL);
  });

  test("goes with its TenantResourceQuota, and other quotas stay", async () => {
    await pack.establishWithQuota("lifted");
    await pack.kube.create(ResourceQuota, { namespace: "lifted", name: "own" }, { spec: { hard: { pods: "1" } } });
    await pack.kube.delete(TenantResourceQuota, "lifted");
    await eventually(() => pack.kube.get(TenantResourceQuota, "lifted")).toBeUndefined();
    expect(await pack.kube.list(ResourceQuota, "lifted")).toMatchObject([{ metadata: { name: "own" } }]);
  });
});

describe("expiry", () => {
  test("in the past acts at once, and each later one in its turn", async () => {
    await pack.establishWithQuota("turns");
    await edit("turns", {
      claim: { old: { resourcelist: { cpu: 100 }, expiry: "2020-01-01T00:00:00Z" } },
      drop: {
        first: { resourcelist: { cpu: 1 }, expiry: inSeconds(1) },
        second: { resourcelist: { cpu: 2 }, expiry: inSeconds(2) },
      },
    });
    await eventually(() => specOf("turns")).toEqual({ claim: { initial: expect.anything() }, drop: {} });
    expect(await pack.limits("turns")).toEqual(INITIAL);
  });

  test("does not wait for a tenant", async () => {
    await pack.createQuota("unborn", { claim: { trial: { resourcelist: { cpu: 1 }, expiry: inSeconds(1) } } });
    await eventually(() => claimsOf("unborn")).toEqual(["lapsed"]);
    await reaches("unborn", { state: "Pending" });
  });

  test("of a resource's last claim leaves it at 0, and not unlimited", async () => {
    await pack.establishWithQuota("trial");
    await edit("trial", { claim: { gpus: { resourcelist: { cpu: 1, "example.org/gpu": 2 }, expiry: inSeconds(1) } } });
    await eventually(() => claimsOf("trial")).toEqual(["initial", "lapsed"]);
    await reaches("trial", { state: "Applied" });
    expect(await pack.limits("trial")).toEqual({ ...INITIAL, "example.org/gpu": "0" });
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
    await eventually(() => pack.kube.get(TenantResourceQuota, "plain")).toBeUndefined();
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

import { readFile } from "node:fs/promises";
import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import {
  ApiError,
  byNamespace,
  ConfigMap,
  configured,
  defineCluster,
  defineCrd,
  defineKind,
  generationChanged,
  inCluster,
  KindUnavailableError,
  mutator,
  Namespace,
  readSecret,
  reconciler,
  Secret,
  TerminalError,
  validator,
  watch,
  type ObjectOf,
  type ObjectReconciler,
} from "../../shared/index.ts";
import { projectFolder } from "../../test/support/project-folder.ts";
import { fixture, simulate } from "./index.ts";

const Site = defineKind<{ spec: { text: string; secret?: string }; status?: { seen?: number; note?: string } }>({
  apiVersion: "example.com/v1",
  kind: "Site",
});
type Site = ObjectOf<typeof Site>;

const site = (name = "a", spec: Partial<Site["spec"]> = {}, namespace?: string) =>
  fixture(Site, { metadata: { name, namespace }, spec: { text: "hello", ...spec } });
const objects = [site()];
const doing = (reconcile: ObjectReconciler<Site>["reconcile"], more: Partial<ObjectReconciler<Site>> = {}) =>
  reconciler({ for: Site, owns: [ConfigMap], reconcile, ...more });
const page = doing(async ({ metadata: { name, generation }, spec }, ctx) => {
  await ctx.apply(ConfigMap, { metadata: { name }, data: { [spec.text]: "yes" } });
  await ctx.setStatus({ seen: generation });
});

afterEach(() => void vi.useRealTimers());

describe("a reconciler", () => {
  test("gives its writes, and is not woken by them", async () => {
    const simulation = await simulate(page, { objects });
    const { runs, writes } = await simulation.settle();
    expect(writes).toMatchObject([
      { verb: "create", kind: "ConfigMap", key: "default/a", body: { data: { hello: "yes" } } },
      { verb: "status", kind: "Site", key: "default/a" },
    ]);
    expect(writes[1]!.body).toEqual({ status: { seen: 1 } });
    expect(runs).toHaveLength(1);
    expect((await simulation.run("a")).writes).toEqual([]);
  });

  test.each(["setStatus", "patchStatus"])("removes a field that it gives to %s as undefined", async (call) => {
    const conditions = [{ type: "Ready", status: "True", reason: "Fine" }];
    const change = { seen: 2, note: undefined, conditions: undefined };
    const fn = doing(async (object, ctx) => {
      await (call === "setStatus" ? ctx.setStatus(change) : ctx.patchStatus(Site, object, change));
    });
    const before = { ...site(), status: { seen: 1, note: "old", conditions } };
    const simulation = await simulate(fn, { objects: [before] });
    await simulation.settle();
    expect((await simulation.get(Site, "a"))?.status).toEqual({ seen: 2, conditions });
  });

  test("drops the fields that it no longer sends, leaves others', and repairs drift", async () => {
    const simulation = await simulate(page, { objects });
    await simulation.settle();
    await simulation.patch(ConfigMap, "a", { data: { theirs: "kept" } });
    await simulation.patch(Site, "a", { spec: { text: "bye" } });
    expect((await simulation.settle()).writes.map(({ verb }) => verb)).toEqual(["apply", "status"]);
    await simulation.patch(ConfigMap, "a", { data: { bye: "no" } });
    await simulation.settle();
    expect((await simulation.get(ConfigMap, "a"))!.data).toEqual({ bye: "yes", theirs: "kept" });
    expect((await simulation.get(Site, "a"))!.status).toEqual({ seen: 2 });
  });

  test("holds a deletion until finalize is done, and then its children go", async () => {
    let isEmpty = false;
    const guarded = doing(page.reconcile as never, { finalize: () => (isEmpty ? undefined : { requeueAfter: 5000 }) });
    const simulation = await simulate({ site: guarded }, { objects, service: "shop" });
    await simulation.settle();
    await simulation.delete(Site, "a");
    await simulation.settle();
    expect((await simulation.get(Site, "a"))!.metadata.finalizers).toEqual(["shop.watchbill.dev/site"]);
    isEmpty = true;
    await simulation.advance(5000);
    expect([await simulation.list(Site), await simulation.list(ConfigMap)]).toEqual([[], []]);
  });

  test("meets a conflict when an object changes under it, and a refusal when the test says so", async () => {
    const simulation = await simulate(
      doing(async (object, ctx) => void (await ctx.patch(Site, object, { spec: { secret: object.spec.text } }))),
      { objects },
    );
    simulation.beforeNextWrite(() => simulation.patch(Site, "a", { spec: { text: "newer" } }));
    expect((await simulation.settle()).runs).toMatchObject([
      { outcome: "conflict", writes: [{ refused: "Conflict" }] },
      { outcome: "done", writes: [{ body: { spec: { secret: "newer" } } }] },
    ]);
    await simulation.patch(Site, "a", { spec: { text: "newest" } });
    simulation.beforeNextWrite(() => Promise.reject(new ApiError(403, "Forbidden", "over quota")));
    expect(await simulation.run("a")).toMatchObject({ outcome: "error", error: "over quota" });
  });

  test("sees Secret data only live, and its logs and Events are masked", async () => {
    const secret = fixture(Secret, { metadata: { name: "key" }, stringData: { password: "opensesame" } });
    const reading = doing(
      async (_, ctx) => {
        const cached = await ctx.get(Secret, "key");
        const { password = "" } = (await readSecret(ctx, "key"))!;
        ctx.log.info(`it is ${password}`);
        await ctx.event("Normal", "Read", `it is ${password}`);
        await ctx.setStatus({ note: `${cached!.data} ${password.length}` });
      },
      { reads: [Secret] },
    );
    const run = await (await simulate(reading, { objects: [site(), secret] })).run("a");
    expect(run).toMatchObject({
      events: [{ reason: "Read" }],
      writes: [{ body: { status: { note: "undefined 10" } } }],
    });
    expect(run.logs[0]!.msg).toMatch(/^it is /);
    expect(JSON.stringify(run)).not.toContain("opensesame");
  });

  test("is held to its declaration, its namespaces and the kinds that are served", async () => {
    const curious = doing(async (_, ctx) => void (await ctx.get(Secret, "key")));
    await expect((await simulate(curious, { objects })).settle()).rejects.toThrow(
      /a key is failing.*\n {2}function default\/a: function has not declared Secret/,
    );
    const scoped = await simulate(page, { objects: [site("a"), site("b", {}, "shop")], namespaces: ["shop"] });
    expect(scoped.woken).toEqual([{ function: "function", key: "shop/b" }]);

    const Extra = defineKind({ apiVersion: "extra.example.com/v1", kind: "Extra" });
    const modest = doing(
      async (_, ctx) => {
        const error = await ctx.list(Extra).catch((thrown: unknown) => thrown);
        await ctx.setStatus({ note: `${error instanceof KindUnavailableError} ${await ctx.may("delete", Site)}` });
      },
      { reads: [{ kind: Extra, optional: true }] },
    );
    const without = await simulate(modest, { objects, unserved: [Extra], allows: ({ verb }) => verb !== "delete" });
    expect((await without.run("a")).writes[0]!.body).toEqual({ status: { note: "true false" } });
  });

  test("is refused as soon as `allows` says so", async () => {
    let isAllowed = true;
    const asking = doing(async (_, ctx) => void (await ctx.setStatus({ note: `${await ctx.may("delete", Site)}` })));
    const simulation = await simulate(asking, { objects, allows: () => isAllowed });
    await simulation.settle();
    isAllowed = false;
    expect((await simulation.run("a")).writes).toMatchObject([{ body: { status: { note: "false" } } }]);
  });

  test("without `for` gets the keys of its mappers, and can list and look up", async () => {
    const inNamespace = byNamespace(Site);
    const census = reconciler({
      watches: [watch(Site, { map: ({ metadata }) => [{ name: metadata.namespace! }] })],
      writes: [ConfigMap],
      indexes: [inNamespace],
      async reconcile({ name }, ctx) {
        const share = `${(await ctx.lookup(inNamespace, name)).length} of ${(await ctx.list(Site)).length}`;
        await ctx.apply(ConfigMap, { metadata: { namespace: name, name: "census" }, data: { share } });
      },
    });
    const simulation = await simulate(census, { objects: [site("a"), site("b"), site("c", {}, "shop")] });
    expect((await simulation.settle()).writes).toMatchObject([
      { key: "default/census", body: { data: { share: "2 of 3" } } },
      { key: "shop/census", body: { data: { share: "1 of 3" } } },
    ]);
    expect((await simulation.run("shop")).outcome).toBe("done");
  });

  test("is woken through predicates, owners and references", async () => {
    const watching = doing(page.reconcile as never, {
      when: generationChanged,
      watches: [watch(Secret, { references: ({ spec }: Site) => (spec.secret ? [{ name: spec.secret }] : []) })],
    });
    const simulation = await simulate(watching, { objects: [site("a", { secret: "key" }), site("b")] });
    const wokenBy = async (change: () => Promise<unknown>) => {
      await simulation.settle();
      await change();
      return simulation.woken.map(({ key }) => key);
    };
    expect(await wokenBy(() => simulation.apply(Secret, { metadata: { name: "key" } }))).toEqual(["default/a"]);
    expect(await wokenBy(() => simulation.apply(Secret, { metadata: { name: "other" } }))).toEqual([]);
    expect(await wokenBy(() => simulation.patch(Site, "b", { metadata: { labels: { x: "y" } } }))).toEqual([]);
    expect(await wokenBy(() => simulation.delete(ConfigMap, "b"))).toEqual(["default/b"]);
  });
});

describe("the clock", () => {
  test.each([false, true])(
    "brings timers due at their own time, inside the function only (fake timers: %s)",
    async (fake) => {
      if (fake) vi.useFakeTimers();
      const times: string[] = [];
      const ticking = doing(
        () => (times.push(`${new Date().toISOString()} ${Date.now() % 60_000}`), { requeueAfter: 20_000 }),
      );
      const simulation = await simulate(ticking, { objects, now: "2040-05-01T00:00:00Z" });
      const OwnDate = Date;
      await simulation.advance(39_999);
      expect(times).toEqual(["2040-05-01T00:00:00.000Z 0", "2040-05-01T00:00:20.000Z 20000"]);
      expect((await simulation.advance(1)).runs).toHaveLength(1);
      expect(simulation.now).toEqual(new Date("2040-05-01T00:00:40Z"));
      expect([Date, new Date().getFullYear() === 2040]).toEqual([OwnDate, false]);
    },
  );

  test("brings each tick of a schedule, for each key or for the only one", async () => {
    const ticks: string[] = [];
    const note = (_: unknown, { key, tick }: { key: { name: string }; tick?: Date }) =>
      void ticks.push(`${key.name} ${tick?.toISOString().slice(8, 13)}`);
    const nightly = reconciler({ schedule: "0 3 * * *", reconcile: note });
    const simulation = await simulate({ nightly, each: doing(note, { schedule: "0 4 * * *" }) }, { objects });
    await simulation.advance(24 * 3_600_000);
    await simulation.delete(Site, "a");
    await simulation.advance(24 * 3_600_000);
    expect(ticks).toEqual(["a undefined", "schedule 01T03", "a 01T04", "schedule 02T03"]);
  });

  test("does not run backwards", async () => {
    await expect((await simulate(page)).advance(-1)).rejects.toThrow("not by -1");
  });

  test("is each simulation's own", async () => {
    const dating = doing(async (_, ctx) => {
      await new Promise((resolve) => setTimeout(resolve, 1));
      await ctx.setStatus({ seen: new Date().getUTCFullYear() });
    });
    const both = await Promise.all(["2041", "2042"].map((now) => simulate(dating, { objects, now })));
    const runs = await Promise.all(both.map((simulation) => simulation.run("a")));
    expect(runs.map(({ writes }) => writes[0]!.body)).toEqual([{ status: { seen: 2041 } }, { status: { seen: 2042 } }]);
  });

  test.each([
    [new Error("down"), 4],
    [new TerminalError("down"), 1],
  ])("retries %o with the dispatcher's backoff", async (error, runs) => {
    const failing = doing(() => Promise.reject(error));
    const simulation = await simulate(failing, { objects });
    expect((await simulation.advance(5 + 10 + 20, { allowFailures: true })).runs).toHaveLength(runs);
    await expect(simulation.settle()).rejects.toThrow(/default\/a: down\n.*simulation\.test\.ts/);
  });
});

describe("admission", () => {
  const defaults = mutator({ for: Site, mutate: ({ object }) => void (object.spec.secret ??= "key") });
  const check = validator({
    for: Site,
    operations: ["CREATE", "UPDATE", "DELETE"],
    namespaceSelector: "!lawless",
    reads: [Secret],
    async validate({ operation, object, previous, user }, ctx) {
      if (operation === "DELETE") return void (user.username === "root" || ctx.deny(`${object.spec.text} stays`));
      if (previous && previous.spec.text !== object.spec.text) ctx.deny("text is fixed");
      const key = { namespace: object.metadata.namespace, name: object.spec.secret! };
      if (!(await ctx.exists(Secret, key))) ctx.warn(`no Secret ${key.name}`);
    },
  });

  test("judges a create, an update and a delete, mutators first, and stores nothing", async () => {
    const simulation = await simulate({ check, defaults }, { objects });
    expect(await simulation.admit("CREATE", site("b"))).toMatchObject({
      allowed: true,
      warnings: ["no Secret key"],
      object: { spec: { secret: "key" } },
    });
    expect(await simulation.admit("UPDATE", site("a", { text: "x" }))).toMatchObject({
      allowed: false,
      message: "text is fixed",
    });
    expect((await simulation.admit("DELETE", site("a", { text: "x" }))).message).toBe("hello stays");
    expect((await simulation.admit("DELETE", site(), { user: { username: "root" } })).allowed).toBe(true);
    expect(await simulation.list(Site)).toHaveLength(1);
    await expect(simulation.admit("UPDATE", site("b"))).rejects.toThrow("there is no Site default/b to update");
  });

  test("drops what a mutator sets outside the CRD's schema", async () => {
    const Pool = defineCrd({ apiVersion: "example.com/v1", kind: "Pool", spec: z.object({ size: z.int() }) });
    const careless = mutator({
      for: Pool,
      mutate: ({ object }) => void Object.assign(object.spec, { size: 2, odd: 1 }),
    });
    const pool = fixture(Pool, { metadata: { name: "p" }, spec: { size: 1 } });
    expect((await (await simulate(careless)).admit("CREATE", pool)).object.spec).toEqual({ size: 2 });
  });

  test("asks only where the API server would, and follows the failure policy", async () => {
    const lawless = fixture(Namespace, { metadata: { name: "free", labels: { lawless: "yes" } } });
    const sites = [site("a", {}, "free"), site("a", {}, "kube-system")];
    const simulation = await simulate(check, { objects: [...sites, lawless] });
    for (const object of sites) expect((await simulation.admit("DELETE", object)).allowed).toBe(true);
    for (const failurePolicy of ["Fail", "Ignore"] as const) {
      const broken = validator({ for: Site, failurePolicy, validate: () => Promise.reject(new Error("bug")) });
      expect((await (await simulate(broken)).admit("CREATE", site())).allowed).toBe(failurePolicy === "Ignore");
    }
  });
});

describe("setting up", () => {
  const family = configured(z.object({ notes: z.array(z.string()).default(["plain"]) }), ({ notes }) =>
    Object.fromEntries(notes.map((note) => [note, doing(async (_, ctx) => void (await ctx.setStatus({ note })))])),
  );

  test("spells out a configured entry from its settings", async () => {
    expect((await simulate({ site: family }, { objects })).woken).toEqual([
      { function: "site-plain", key: "default/a" },
    ]);
    const two = await simulate({ site: family }, { objects, settings: { notes: ["x", "y"] } });
    expect((await two.run("a", "site-y")).writes[0]!.body).toEqual({ status: { note: "y" } });
    await expect(two.run("a")).rejects.toThrow("site-x, site-y");
    await expect(two.settle()).rejects.toThrow(
      /site-. never settles: default\/a ran 100 times[^]*status Site default\/a/,
    );
  });

  const east = defineCluster({ name: "east", kubeconfig: { namespace: "fleet", name: "east" } });
  test.each([
    [family, { settings: { notes: 1 } }, /function\.settings\.notes: .*expected array/],
    [family, { settings: { notes: [] } }, /no reconciler, validator or mutator/],
    [page, { settings: { x: 1 } }, /expected no settings/],
    [page, { now: "soon" }, /"now" must be a time/],
    [page, { unserved: [Site] }, /would wait for ever.*Site/],
    [page, { objects: [site("Upper")] }, /needs a lower-case DNS name/],
    [page, { objects: [site(), site()] }, /Site default\/a is among the objects twice/],
    [{ missing: undefined as never }, {}, /"missing" is not a function/],
    [doing(() => {}, { reads: [inCluster(Secret, east)] }), {}, /in another cluster/],
  ])("refuses what cannot work (%#)", async (functions, options, message) => {
    await expect(simulate(functions, options)).rejects.toThrow(message);
  });

  test("passes over hidden files among CRDs, as `install` does", async () => {
    const crd = await readFile(new URL("../../test/testing/shop/crds/sites.yaml", import.meta.url), "utf8");
    const crds = [projectFolder({ "sites.yaml": crd, ".#sites.yaml": "[" })];
    await expect(simulate(reconciler({ for: ConfigMap, reconcile() {} }), { crds })).resolves.toBeDefined();
  });

  test("gives a kind from defineCrd its scope and defaults", async () => {
    const spec = z.object({ size: z.int().default(3) });
    const Pool = defineCrd({ apiVersion: "example.com/v1", kind: "Pool", scope: "Cluster", spec });
    const pool = fixture(Pool, { metadata: { name: "p" }, spec: {} });
    const simulation = await simulate(reconciler({ for: Pool, reconcile() {} }), { objects: [pool] });
    expect(simulation.woken).toMatchObject([{ key: "p" }]);
    expect((await simulation.get(Pool, "p"))!.spec).toEqual({ size: 3 });
  });

  test("does not serve a version that the CRD lacks", async () => {
    const later = reconciler({ for: defineKind({ apiVersion: "example.com/v2", kind: "Site" }), reconcile() {} });
    const crds = [new URL("../../test/testing/shop/crds", import.meta.url)];
    await expect(simulate(later, { crds })).rejects.toThrow("does not serve Site");
  });

  test("does not hide a mapper that throws", async () => {
    const careless = doing(() => {}, { watches: [watch(ConfigMap, { map: ({ data }) => [{ name: data!.site! }] })] });
    const simulation = await simulate(careless);
    await simulation.apply(ConfigMap, { metadata: { name: "empty" } });
    await expect(simulation.settle()).rejects.toThrow("a predicate, mapper or index of function failed");
  });
});

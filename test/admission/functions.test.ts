import { expect, onTestFinished, test, vi } from "vitest";
import {
  ClusterRole,
  ConfigMap,
  defineKind,
  mutator,
  Namespace,
  Role,
  RoleBinding,
  validator,
  type AdmissionRequest,
} from "../../shared/index.ts";
import { ApiClient } from "../../infra/kube/client.ts";
import { Widget } from "../support/kube.ts";
import {
  addressOf,
  call,
  cluster,
  createWidget,
  dryRun,
  kube,
  outcomeOf,
  reviewOf,
  startWebhook,
  strict,
  useCluster,
  WIDGET,
} from "./world.ts";

useCluster();

const WIDGETS = "/apis/bench.example.com/v1/namespaces/default/widgets";
const EVERYTHING = ["CREATE", "UPDATE", "DELETE"] as const;

test("a validator gets the objects of a create, an update, a delete and a collection delete", async () => {
  const seen: unknown[] = [];
  const spy = validator({
    for: Widget,
    operations: EVERYTHING,
    validate({ operation, object: { metadata, spec }, previous, user }) {
      seen.push([operation, `${metadata.namespace}/${metadata.name}`, spec.message, previous?.spec.message]);
      expect(user).toMatchObject({ username: "admin", groups: expect.arrayContaining(["system:masters"]) as unknown });
    },
  });
  await startWebhook({ spy });
  await kube.create(Widget, "one", { spec: { message: "a" } });
  await kube.patch(Widget, "one", { spec: { message: "b" } });
  await kube.patch(Widget, "one", { status: { observedGeneration: 1 } });
  await kube.delete(Widget, "one");
  await kube.create(Widget, "two", { spec: { message: "c" } });
  await kube.api.text({ method: "DELETE", path: WIDGETS });
  expect(seen).toEqual([
    ["CREATE", "default/one", "a", undefined],
    ["UPDATE", "default/one", "b", "a"],
    ["DELETE", "default/one", "b", undefined],
    ["CREATE", "default/two", "c", undefined],
    ["DELETE", "default/two", "c", undefined],
  ]);
});

test("a generated name is missing for a mutator and known to a validator, and both hear of a dry run", async () => {
  const seen: unknown[] = [];
  const note = ({ object: { metadata }, dryRun }: AdmissionRequest) =>
    void seen.push([metadata.namespace, metadata.name, dryRun]);
  await startWebhook({
    first: mutator({ for: ConfigMap, mutate: note }),
    second: validator({ for: ConfigMap, validate: note }),
  });
  expect(await dryRun("/api/v1/namespaces/default/configmaps", { metadata: { generateName: "x-" } })).toBe("allowed");
  expect(seen).toEqual([
    ["default", undefined, true],
    ["default", expect.stringMatching(/^x-\w+$/), true],
  ]);
});

test("cluster-scoped objects have no namespace, not even a Namespace", async () => {
  const describe = validator({
    for: [Namespace, ClusterRole],
    validate: ({ object: { kind, metadata } }, ctx) => ctx.deny(`${kind} ${metadata.name} in ${metadata.namespace}`),
  });
  await startWebhook({ describe });
  expect(await outcomeOf(kube.create(Namespace, "n"))).toContain("Namespace n in undefined");
  expect(await outcomeOf(kube.create(ClusterRole, "r"))).toContain("ClusterRole r in undefined");
});

test("the requester sees every reason for a denial, and warnings whatever the verdict", async () => {
  const picky = validator({
    for: Widget,
    validate({ object }, ctx) {
      ctx.warn("two\nlines");
      if (object.spec.message === "bad") ["too short", "too rude"].forEach((reason) => ctx.deny(reason));
    },
  });
  await startWebhook({ picky });
  const create = (message: string) =>
    outcomeOf(
      cluster.kubectl(["create", "-f-", "--warnings-as-errors"], JSON.stringify({ ...WIDGET, spec: { message } })),
    );
  expect(await create("bad")).toMatch(/Warning: two lines[^]*\(Forbidden\).*too short; too rude/);
  expect(await kube.get(Widget, "w")).toBeUndefined();
  expect(await create("fine")).toContain("Warning: two lines");
  expect(await kube.get(Widget, "w")).toBeDefined();
});

test("a mutator's edits are stored: odd keys, lists, removals and changed types", async () => {
  const Loose = defineKind<{ spec: Record<string, unknown> }>(Widget);
  const edited = {
    "a/b~c": { "~1": 2 },
    short: [3],
    long: [1, { x: 2 }, 3],
    shape: { was: "list" },
    when: new Date(0),
  };
  const edit = mutator({
    for: Loose,
    mutate({ object }) {
      object.spec = { ...edited, unset: undefined };
      (object.metadata.labels ??= {})["example.com/by"] = "mutator";
    },
  });
  await startWebhook({ edit });
  const spec = { "a/b~c": { "~1": 1, "/": 1 }, short: [1, 2, 3], long: [1], shape: [1], gone: 1, unset: 1 };
  const stored = await kube.create(Loose, "edited", { spec });
  expect(stored.spec).toEqual({ ...edited, when: "1970-01-01T00:00:00.000Z" });
  expect(stored.metadata.labels).toEqual({ "example.com/by": "mutator" });
});

test("a mutator may replace the whole object, and a validator's edits go nowhere", async () => {
  await startWebhook({
    replace: mutator({
      for: Widget,
      mutate: (request) => void (request.object = { ...request.object, spec: { message: "replaced" } }),
    }),
    meddle: validator({ for: Widget, validate: ({ object }) => void (object.spec.message = "meddled") }),
  });
  expect((await kube.create(Widget, "replaced", { spec: { message: "a" } })).spec).toEqual({ message: "replaced" });
});

test("an object with a top-level field named secret is judged like any other", async () => {
  await startWebhook({ strict });
  expect(await outcomeOf(kube.create(Widget, "odd", { secret: { name: "x" }, spec: {} }))).toBe("allowed");
});

test("an access review asks about the requester, with groups and extra", async () => {
  const users: unknown[] = [];
  const rules = (resource: string, apiGroup: string, verb: string, resourceNames?: string[]) => ({
    rules: [{ apiGroups: [apiGroup], resources: [resource], verbs: [verb], resourceNames }],
  });
  const grant = async (name: string, role: object, kind: string, subject: string) => {
    await kube.create(Role, name, { ...role });
    await kube.create(RoleBinding, name, { roleRef: { kind: "Role", name }, subjects: [{ kind, name: subject }] });
  };
  await grant("author", rules("widgets", "bench.example.com", "create"), "User", "ann");
  await grant("reader", rules("configmaps", "", "get", ["open"]), "Group", "readers");
  const check = validator({
    for: Widget,
    async validate({ object: { spec }, user }, ctx) {
      users.push(user);
      if (!(await ctx.may("get", ConfigMap)) || !(await ctx.discover(Widget))?.namespaced) ctx.deny("confused");
      if (!(await ctx.requesterMay("get", ConfigMap, { namespace: "default", name: spec.message }))) ctx.deny("no");
    },
  });
  const { name } = await startWebhook({ check });
  const create = (message: string, ...flags: string[]) =>
    outcomeOf(
      cluster.kubectl(
        ["create", "-f-", "--dry-run=server", "--validate=false", "--as=ann", ...flags],
        JSON.stringify({ ...WIDGET, metadata: { name: "ann" }, spec: { message } }),
      ),
    );
  await expect.poll(() => create("open", "--as-group=readers", "--as-uid=7")).toBe("allowed");
  expect(users.at(-1)).toMatchObject({ username: "ann", uid: "7", groups: ["readers", "system:authenticated"] });
  expect(await create("closed", "--as-group=readers")).toContain("denied the request: no");
  expect(await create("open")).toContain("denied the request: no");

  // RBAC ignores `extra`, so only the review itself shows that it is passed on.
  const sent = vi.spyOn(ApiClient.prototype, "json");
  onTestFinished(() => sent.mockRestore());
  const userInfo = { username: "ann", groups: ["readers"], extra: { scopes: ["narrow"] } };
  const review = reviewOf({ ...WIDGET, spec: { message: "open" } }, { userInfo });
  expect((await call(await addressOf(name, "check"), review)).text).toContain('"allowed":true');
  const asked = sent.mock.calls.find(([{ path }]) => path.endsWith("/subjectaccessreviews"))?.[0].body;
  expect(JSON.parse(asked!)).toMatchObject({ spec: { user: "ann", groups: ["readers"], extra: userInfo.extra } });
});

test("selectors and the service's namespaces narrow what a function is asked about", async () => {
  for (const name of ["red", "outside"]) await kube.create(Namespace, name, { metadata: { labels: { team: "red" } } });
  const deny = validator({
    for: ConfigMap,
    selector: "tier in (gold),!exempt",
    namespaceSelector: { matchLabels: { team: "red" } },
    validate: (_, ctx) => ctx.deny("selected"),
  });
  await startWebhook({ deny }, { namespaces: ["default", "red"] });
  const create = (namespace: string, labels: object) =>
    dryRun(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: "c", labels } });
  expect(await create("red", { tier: "gold" })).toContain("selected");
  expect(await create("red", { tier: "gold", exempt: "" })).toBe("allowed");
  expect(await create("red", {})).toBe("allowed");
  expect(await create("default", { tier: "gold" })).toBe("allowed");
  expect(await create("outside", { tier: "gold" })).toBe("allowed");
});

const FAULTS: Record<string, [misbehave: () => unknown, says: string]> = {
  throws: [() => JSON.parse("{") as unknown, "JSON"],
  "throws-nonsense": [() => Promise.reject(Object.create(null) as Error), "not an Error"],
  hangs: [() => new Promise(() => {}), "no answer within"],
  returns: [() => ({ allowed: false }), "returns nothing"],
};

test.each(["Fail", "Ignore"] as const)(
  "a function that throws, hangs or returns nonsense says so in time, under the policy %s",
  async (failurePolicy) => {
    const faulty = validator({
      for: ConfigMap,
      failurePolicy,
      validate: ({ object }) => FAULTS[object.metadata.name]![0]() as undefined,
    });
    await startWebhook({ faulty }, { timeoutMs: 4000 });
    await Promise.all(
      Object.entries(FAULTS).map(async ([name, [, says]]) => {
        const flags = ["--dry-run=server", "--warnings-as-errors"];
        const said = await outcomeOf(cluster.kubectl(["create", "configmap", name, ...flags]));
        expect(said).toMatch(new RegExp(`faulty could not judge this request.*${says}`));
        expect(said).toContain(failurePolicy === "Fail" ? "denied the request" : "Warning: faulty");
      }),
    );
    const stored = await dryRun("/api/v1/namespaces/default/configmaps", { metadata: { name: "throws" } });
    expect(stored === "allowed").toBe(failurePolicy === "Ignore");
  },
);

test("a denial stands if the function then fails, and a failed mutator changes nothing", async () => {
  const half = mutator({
    for: Widget,
    failurePolicy: "Ignore",
    mutate({ object }, ctx) {
      if (object.spec.message === "bad") ctx.deny("bad widget");
      object.spec.message = "half done";
      throw new Error("broken");
    },
  });
  await startWebhook({ half });
  expect(await createWidget("bad")).toContain("bad widget");
  expect((await kube.create(Widget, "half", { spec: { message: "a" } })).spec.message).toBe("a");
});

test("other requests are answered while calls hang", async () => {
  const waiting: (() => void)[] = [];
  const stuck = validator({ for: ConfigMap, validate: () => new Promise((resolve) => waiting.push(resolve)) });
  await startWebhook({ stuck, strict }, { timeoutMs: 30_000 });
  const calls = Array.from({ length: 20 }, (_, index) => outcomeOf(kube.create(ConfigMap, `stuck-${index}`)));
  await expect.poll(() => waiting.length).toBe(20);
  expect(await createWidget("bad")).toContain("bad widget");
  for (const release of waiting) release();
  expect(new Set(await Promise.all(calls))).toEqual(new Set(["allowed"]));
});

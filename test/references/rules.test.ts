import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { ReferenceRule } from "../../functions/references/kinds.ts";
import { ConfigMap, defineKind, Deployment, Namespace, Secret, type Kind } from "../../shared/index.ts";
import { containing, deployment, takingEnvFrom } from "./fixtures.ts";
import { eventually, usePack } from "./pack.ts";
import { getsOf, RUNTIME } from "./relay.ts";
import { ALLOWED, denied } from "./users.ts";

const kindOf = (kind: string, group = "example.com") => defineKind({ apiVersion: `${group}/v1`, kind });
const [Note, Memo, Tag, Late, Slow] = ["Note", "Memo", "Tag", "Late", "Slow"].map((kind) => kindOf(kind)) as Kind[];
const Vault = kindOf("Vault", "private.example.com");
const Lease = { apiVersion: "coordination.k8s.io/v1", kind: "Lease" };

const pack = usePack({
  settings: {},
  runtimeGroups: [
    "",
    "apps",
    "example.com",
    "watchbill.dev",
    ...["authorization", "admissionregistration", "coordination"].map((name) => `${name}.k8s.io`),
  ],
  prepare: (kube) => Promise.all([Note, Memo, Tag, Slow, Vault].map((kind) => kube.define(kind))),
});
const { given } = pack;

const named = ({ apiVersion, kind }: Pick<Kind, "apiVersion" | "kind">) => ({ apiVersion, kind });
const rule = (from: Kind, path: string, to: Kind, entry: object = {}, rest: object = {}) => ({
  spec: { from: [named(from)], references: [{ path, to: [named(to)], ...entry }], dryRun: "Enforce", ...rest },
});
const note = (spec: object, namespace = "garden-dev", metadata: object = {}) =>
  pack.alice.tryCreate(Note, { namespace, name: "n" }, { spec, metadata });
const missing = (what: string) => denied(containing(`${what} not found`));

test("with no settings and no rule, nothing is intercepted", async () => {
  expect(await pack.hooks()).toEqual([]);
  expect(await pack.replica.fetch("/readyz")).toMatchObject({ status: 200 });
});

describe("with a rule on Notes", () => {
  beforeAll(async () => {
    await given(ConfigMap, "here");
    await given(ReferenceRule, "notes", rule(Note, "spec.maps[]", ConfigMap));
    await eventually(() => note({ maps: ["gone"] }), missing("ConfigMap garden-dev/gone"));
  });

  test("20. a rule waits for its kind, is enforced without a restart, and ends when it is deleted", async () => {
    await given(ReferenceRule, "early", rule(Late, "spec.map", ConfigMap));
    await expect
      .poll(() => pack.ready("early"))
      .toMatchObject({
        status: "False",
        reason: "UnknownKind",
        message: "spec.from[0]: the API server does not serve Late.example.com/v1",
      });
    expect(await pack.ready("notes")).toMatchObject({ status: "True" });
    expect(await note({ maps: ["gone"] })).toMatchObject({ code: 403 });

    await pack.kube.define(Late);
    const late = () => pack.alice.tryCreate(Late, "l", { spec: { map: "gone" } });
    await expect.poll(() => pack.ready("early")).toMatchObject({ status: "True" });
    await expect.poll(late).toMatchObject(missing("ConfigMap garden-dev/gone"));
    await pack.alice.delete(ReferenceRule, "early");
    await expect.poll(late).toMatchObject(ALLOWED);
    await expect.poll(pack.hooks).toEqual(["notes CREATE,UPDATE Fail"]);
  });

  test("broken rules say why, and disturb neither other rules nor health", async () => {
    const broken = {
      path: [rule(Note, "spec..x", ConfigMap), "InvalidRule", "spec.references[0]: expected a path such as"],
      selector: [
        rule(Note, "spec.x", ConfigMap, {}, { objectSelector: { matchLabels: { "a b": "c" } } }),
        "InvalidRule",
        "objectSelector",
      ],
      version: [
        rule(Note, "spec.x", { ...ConfigMap, apiVersion: "../v1" }),
        "InvalidRule",
        "apiVersion must look like",
      ],
      target: [rule(Note, "spec.x", kindOf("Nope")), "UnknownKind", "does not serve Nope.example.com/v1"],
      watch: [
        rule(Note, "spec.x", defineKind({ apiVersion: "v1", kind: "Binding" })),
        "UnknownKind",
        "cannot be watched",
      ],
      lease: [rule(defineKind(Lease), "spec.holderIdentity", ConfigMap), "NotInterceptable", "could lock the cluster"],
    } as const;
    for (const [name, [body]] of Object.entries(broken)) await given(ReferenceRule, name, body);
    for (const [name, [, reason, text]] of Object.entries(broken)) {
      await expect.poll(() => pack.ready(name)).toMatchObject({ status: "False", reason, message: containing(text) });
    }
    await expect
      .poll(() => pack.replica.logs().map(({ rule }) => rule))
      .toEqual(expect.arrayContaining(Object.keys(broken)));
    expect(await note({ maps: ["here"], x: "gone" })).toMatchObject(ALLOWED);
    expect(await note({ maps: ["gone"] })).toMatchObject({ code: 403 });
    expect(await pack.hooks()).toEqual(["notes CREATE,UPDATE Fail"]);
    expect(await pack.replica.fetch("/readyz")).toMatchObject({ status: 200 });

    await pack.alice.patch(ReferenceRule, "path", rule(Note, "spec.mended", ConfigMap));
    await expect.poll(() => pack.ready("path")).toMatchObject({ status: "True", observedGeneration: 2 });
    await expect.poll(() => note({ mended: "gone" })).toMatchObject({ code: 403 });
  });

  test("a rule waits for the rights that the runtime lacks", async () => {
    await given(ReferenceRule, "vaults", rule(Note, "spec.vault", Vault));
    await expect
      .poll(() => pack.ready("vaults"))
      .toMatchObject({
        reason: "MissingRights",
        message: containing("may not get, list, watch vaults"),
      });
    expect(await note({ vault: "gone" })).toMatchObject(ALLOWED);
    await pack.grant({ kind: "User", name: RUNTIME }, ["get", "list", "watch"], ["private.example.com"], ["vaults"]);
    await expect.poll(() => pack.ready("vaults")).toMatchObject({ status: "True" });
    await expect.poll(() => note({ vault: "gone" })).toMatchObject(missing("Vault garden-dev/gone"));
  });

  test("names that no object can have are missing, and reach no URL", async () => {
    const maps = ["../secrets/db", "..", "a%2fb", "a\nb", "x".repeat(100_000), 7, { name: "here" }];
    for (const name of maps) {
      const { result, calls } = await pack.relay.during(() => note({ maps: [name] }));
      expect(result).toMatchObject(denied(containing("no valid name")));
      expect(result.message.length).toBeLessThan(500);
      expect(calls.filter(({ url }) => url.includes("garden-dev"))).toEqual([]);
    }
    expect(await note({ maps: ["here?x=1", "*", ">"] })).toMatchObject(
      denied(expect.stringMatching(/^([^;]+ not found[^;]+;?){3}$/)),
    );
    expect(await note({ maps: [null, "", "here"] })).toMatchObject(ALLOWED);
    expect(await note({ maps: "not a list" })).toMatchObject(ALLOWED);
  });

  test("a huge list costs one look-up for each name, up to a limit", async () => {
    const listOf = (length: number) => ({ maps: Array.from({ length }, (_, n) => `m${n}`) });
    expect(await note({ maps: Array(50_000).fill("here") })).toMatchObject(ALLOWED);
    expect((await note(listOf(100))).message.split("; ")).toHaveLength(100);
    const { result, calls } = await pack.relay.during(() => note(listOf(50_000)));
    expect(result).toMatchObject(denied(containing("50000 new references are too many")));
    expect(getsOf(calls, "configmaps")).toEqual([]);
  });

  test("15. with a cache that never syncs the API server answers, and if it cannot, that is an error", async () => {
    const unavailable = { code: 503, message: expect.not.stringContaining("not found") };
    pack.relay.faults.set(/\/slows\?/, "hang");
    await given(Slow, "present");
    await given(ReferenceRule, "slow", rule(Note, "spec.slow", Slow));
    await expect.poll(() => note({ slow: "gone" })).toMatchObject(missing("Slow garden-dev/gone"));
    expect(await note({ slow: "present" })).toMatchObject(ALLOWED);

    pack.relay.faults.set(/\/slows\//, 500);
    expect(await note({ slow: "present" })).toMatchObject(unavailable);
    pack.relay.faults.set(/\/slows\//, "hang");
    const hanging = note({ slow: "present" });
    expect(await note({ maps: ["here"] })).toMatchObject(ALLOWED);
    // A timeout of the API server's own would be a 500.
    expect(await hanging).toMatchObject(unavailable);
    await pack.alice.delete(ReferenceRule, "slow");
  });

  test("15. a failed read or access review is an error to retry, and only a warning where the rule warns", async () => {
    await given(ReferenceRule, "gentle", rule(Note, "spec.gentle", ConfigMap, { ifMissing: "Warn" }));
    await expect.poll(async () => (await note({ gentle: "gone" })).warnings).toHaveLength(1);
    await given(ConfigMap, "unreviewed");
    for (const [name, broken] of Object.entries({ unread: /\/configmaps\//, unreviewed: /\/subjectaccessreviews/ })) {
      pack.relay.faults.clear();
      pack.relay.faults.set(broken, 500);
      // An earlier review's yes is remembered for a few seconds.
      await expect
        .poll(() => note({ maps: [name] }))
        .toMatchObject({ code: 503, message: containing("cannot check spec.maps[0]") });
      expect(await note({ gentle: name })).toMatchObject({
        allowed: true,
        warnings: [containing("cannot check spec.gentle")],
      });
    }
  });
});

test("16. a rule that warns gives one warning, and cannot block anything when the webhook is down", async () => {
  const manual = readFileSync(new URL("../../docs/references.md", import.meta.url), "utf8");
  const example = parse(/```yaml\n(apiVersion[^`]*)/.exec(manual)![1]!);
  Object.assign(example.spec.references[0], { ifMissing: "Warn", ifUnreadable: "Skip", ifDeleted: "Warn" });
  await given(ReferenceRule, "example", example);
  const web = deployment(takingEnvFrom("db"));
  await expect.poll(async () => (await pack.alice.tryCreate(Deployment, "web", web)).warnings).toHaveLength(1);
  expect(await pack.alice.create(Deployment, "web", web)).toMatchObject({
    allowed: true,
    warnings: ["spec.template.spec.containers[0].envFrom[0].secretRef: Secret garden-dev/db not found (rule example)"],
  });
  await given(Secret, "db");
  expect(await pack.alice.delete(Secret, "db")).toMatchObject({
    allowed: true,
    warnings: ["Secret garden-dev/db is used by Deployment garden-dev/web (rule example)"],
  });
  expect(await pack.hooks()).toEqual(
    expect.arrayContaining(["deployments CREATE,UPDATE Ignore", "secrets DELETE Ignore"]),
  );
});

test("selectors limit which referrers count, for writes and deletes, also across namespaces", async () => {
  const marked = { labels: { guarded: "yes" } };
  const selectors = {
    namespaceSelector: { matchLabels: marked.labels },
    objectSelector: { matchLabels: marked.labels },
  };
  const entry = { nameField: "name", namespaceField: "namespace", ifUnreadable: "Deny", ifDeleted: "Deny" };
  await given(Namespace, "inside", { metadata: marked });
  // A second rule without selectors makes the API server send every Memo.
  await given(ReferenceRule, "all-memos", rule(Memo, "spec.other", ConfigMap));
  await given(ReferenceRule, "tags", rule(Memo, "spec.tag", Tag, entry, selectors));
  const spec = { tag: { namespace: "default", name: "t" } };
  const inside = { namespace: "inside", name: "m" };
  await expect
    .poll(() => pack.alice.tryCreate(Memo, inside, { metadata: marked, spec }))
    .toMatchObject(missing("Tag default/t"));
  await given(Memo, "outside", { metadata: marked, spec });
  await given(Memo, inside, { spec });
  expect(await pack.alice.patch(Memo, inside, { metadata: marked })).toMatchObject(missing("Tag default/t"));

  await given(Tag, spec.tag);
  expect(await pack.alice.tryDelete(Tag, spec.tag)).toMatchObject(ALLOWED);
  expect(await pack.alice.patch(Memo, inside, { metadata: marked })).toMatchObject(ALLOWED);
  expect(await pack.alice.delete(Tag, spec.tag)).toMatchObject(denied(containing("is used by Memo inside/m;")));
});

test("an object may name itself, and the override breaks a cycle", async () => {
  await given(ReferenceRule, "chain", rule(Tag, "spec.next", Tag, { ifDeleted: "Deny" }));
  await expect.poll(() => pack.alice.tryCreate(Tag, "a", { spec: { next: "b" } })).toMatchObject({ code: 403 });
  await given(Tag, "a", { spec: { next: "a" } });
  expect(await pack.alice.tryDelete(Tag, "a")).toMatchObject(ALLOWED);
  await given(Tag, "b", { spec: { next: "a" } });
  await pack.alice.patch(Tag, "a", { spec: { next: "b" } });
  for (const name of ["a", "b"]) expect(await pack.alice.delete(Tag, name)).toMatchObject({ code: 403 });
  await pack.alice.patch(Tag, "a", { metadata: { annotations: { "watchbill.dev/allow-deletion": "true" } } });
  for (const name of ["a", "b"]) expect(await pack.alice.delete(Tag, name)).toMatchObject(ALLOWED);
});

test("with NATS down, writes and deletes are still judged", async () => {
  await given(Tag, "base");
  await pack.cluster.nats.stop();
  await given(Tag, "top", { spec: { next: "base" } });
  expect(await pack.alice.create(Tag, "loose", { spec: { next: "gone" } })).toMatchObject(
    missing("Tag garden-dev/gone"),
  );
  expect(await pack.alice.delete(Tag, "base")).toMatchObject(denied(containing("used by Tag garden-dev/top")));
  await pack.cluster.nats.start();
});

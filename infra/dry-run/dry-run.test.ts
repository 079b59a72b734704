import fc from "fast-check";
import { expect, test } from "vitest";
import { byNamespace, ConfigMap, defineKind, validator, type KubeObject } from "../../shared/index.ts";
import { parseReview } from "../admission/review.ts";
import type { JsonObject } from "../host/json.ts";
import { merged } from "../host/json.ts";
import { addressOf } from "../kube/address.ts";
import type { Service } from "../project/service.ts";
import { SecretFields, type Finding } from "./findings.ts";
import { applied, patchBetween } from "./prediction.ts";
import { Tally } from "./tally.ts";
import { newsText, summaryText } from "./text.ts";

const KEY = { namespace: "shop", name: "a" };
const update = (to: string): Finding => ({
  type: "write",
  verb: "update",
  object: { apiVersion: "v1", kind: "ConfigMap", ...KEY },
  changes: [{ path: "data.message", from: "old", to }],
});

test("the patch between two objects turns one into the other", () => {
  const { object } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, fc.nat(2), fc.array(fc.nat(2)), tie("object")),
    object: fc.dictionary(fc.constantFrom("a", "b", "constructor"), tie("value"), { noNullPrototype: true }),
  }));
  const patches = (from: unknown, to: unknown) =>
    void expect(JSON.parse(JSON.stringify(merged(from, patchBetween(from as JsonObject, to as JsonObject))))).toEqual(
      to,
    );
  fc.assert(fc.property(object, object, patches), { seed: 1 });
});

test("a predicted apply merges lists by key, keeps others' fields and drops our own", () => {
  const item = (...names: string[]) => Object.fromEntries([".", ...names].map((name) => [name, {}]));
  const entry = (manager: string, spec: object) => ({ manager, operation: "Apply", fieldsV1: { "f:spec": spec } });
  const managedFields = [
    entry("us", {
      "f:items": { 'k:{"name":"a"}': item("f:name", "f:v"), 'k:{"name":"b"}': item("f:name") },
      "f:old": {},
      "f:shared": {},
    }),
    entry("them", { "f:items": { 'k:{"name":"c"}': item("f:name") }, "f:shared": {}, "f:selector": {} }),
  ];
  const items = [{ name: "a", v: 1, defaulted: true }, { name: "b" }, { name: "c" }];
  const current = { metadata: { managedFields }, spec: { items, old: 1, shared: 1, selector: { x: 1 } } };
  const desired = { spec: { items: [{ name: "a", v: 2 }, { name: "d" }], selector: { y: 1 } } };
  expect(applied(current as unknown as KubeObject, desired, "us")).toEqual({
    metadata: { managedFields: [managedFields[1], expect.objectContaining({ manager: "us" })] },
    spec: {
      items: [{ name: "a", v: 2, defaulted: true }, { name: "c" }, { name: "d" }],
      shared: 1,
      selector: { y: 1 },
    },
  });
});

test("a namespace is told from what is in one", () => {
  expect(addressOf("/api/v1/namespaces/a/status")).toMatchObject({ plural: "namespaces", name: "a", isStatus: true });
  expect(addressOf("/api/v1/namespaces/a")).toMatchObject({ plural: "namespaces", name: "a", namespace: undefined });
  expect(addressOf("/apis/x.io/v1/namespaces/a/things/b%3Ac")).toMatchObject({ namespace: "a", name: "b:c" });
  expect(addressOf("/api/v1/nodes/a/proxy")).toBeUndefined();
});

test("only what differs from a key's last run is news", () => {
  const tally = new Tally(["site"]);
  const news = (version: string, ...findings: Finding[]) =>
    tally.note("site", KEY, [{ object: "a", resourceVersion: version }], findings).news;
  expect(news("1", update("random"))).toHaveLength(1);
  expect(news("1", update("other random"))).toEqual([]);
  expect(news("2", update("2027-01-01T00:00:00Z"))).toHaveLength(1);
  expect(news("3", update("2027-01-01T00:00:09Z"))).toEqual([]);
  expect(news("4")).toEqual([{ type: "settled" }]);
  expect(news("5")).toEqual([]);
});

test("the report reads as a diff, and users' text cannot steer the terminal", () => {
  const news = [
    { ...update("new"), unchecked: "no right" },
    { type: "failure" as const, error: "bad\x1b[2J" },
  ];
  expect(newsText("site", KEY, news).split("\n")).toEqual([
    "site shop/a",
    "  would update ConfigMap shop/a",
    "    (not checked by the API server: no right)",
    '    ~ data.message: "old" → "new"',
    "  would fail: bad [2J",
    "",
  ]);
  expect(summaryText(new Tally(["site"]).summary(), ["waiting for Site"])).toMatch(/site +0 .*\nIncomplete: waiting/);
});

test("a webhook tells a function's rehearsal from its real write, and from a user's dry run", () => {
  const isRehearsal = (dryRun: boolean, fieldManager: string) => {
    const object = { apiVersion: "v1", kind: "ConfigMap", metadata: KEY };
    const request = {
      uid: "1",
      operation: "CREATE",
      userInfo: { username: "a" },
      object,
      dryRun,
      options: { fieldManager },
    };
    return parseReview(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request }))
      .isRehearsal;
  };
  expect([
    isRehearsal(true, "watchbill/a/b"),
    isRehearsal(false, "watchbill/a/b"),
    isRehearsal(true, "kubectl"),
  ]).toEqual([true, false, false]);
});

test("a field is secret even if only an admission function's index declares that", () => {
  const Vault = defineKind({ apiVersion: "example.com/v1", kind: "Vault", secret: ["spec.key"] });
  const definition = validator({ for: ConfigMap, indexes: [byNamespace(Vault)], validate() {} });
  const service = { functions: [], sinks: [], admission: [{ definition }] } as unknown as Service;
  expect(new SecretFields(service).of("Vault")).toEqual(["spec.key"]);
});

import fc from "fast-check";
import { expect, test } from "vitest";
import {
  ClusterRole,
  ConfigMap,
  defineKind,
  metadataOf,
  Node,
  Pod,
  reconciler,
  Secret,
  validator,
  watch,
  type FunctionDefinition,
} from "../../../shared/index.ts";
import { deriveRights } from "./derive.ts";
import { grantsOf, rulesByNamespace, type Grant } from "./grants.ts";
import { KindTable } from "./kind-table.ts";

const Mouse = defineKind({ apiVersion: "example.com/v1", kind: "Mouse" });
const kinds = new KindTable([], [{ ...Mouse, plural: "mice", scope: "Namespaced" }]);
const reconcile = () => {};
const derive = (definition: FunctionDefinition, namespaces?: string[]) =>
  deriveRights(definition, { kinds, namespaces });

/** One line for each rule: where, on what, and which verbs. */
const listed = (grants: Grant[]) =>
  rulesByNamespace(grants)
    .flatMap(([namespace, rules]) =>
      rules.flatMap(({ resources, resourceNames = [], verbs }) =>
        resources.map((resource) => `${namespace || "*"} ${[resource, ...resourceNames].join(":")} ${verbs.join()}`),
      ),
    )
    .sort();

test("a reconciler's rights follow from its kinds, and stay within the service's namespaces", () => {
  const watches = [watch(metadataOf(Secret), { map: () => [] })];
  const { own, caller, bridge } = derive(reconciler({ for: Mouse, owns: [ConfigMap], watches, reconcile }), ["shop"]);
  expect(listed(own)).toEqual([
    "shop configmaps create,delete,get,list,patch",
    "shop events create,get",
    "shop mice delete,get,list,patch",
    "shop mice/finalizers update",
    "shop mice/status patch",
    "shop secrets get,list",
  ]);
  expect(listed(caller)).toEqual(["shop configmaps get", "shop mice get"]);
  expect(listed(bridge)).toEqual(["* configmaps list,watch", "* mice list,watch", "* secrets list,watch"]);
});

test("a live kind costs the bridge nothing, and `only` narrows it to some names", () => {
  const reads = [{ kind: Secret, live: true, only: [{ namespace: "vault", name: "key" }] }];
  const { own, bridge } = derive(reconciler({ for: Node, reads, reconcile }));
  expect(listed(own).filter((line) => !line.includes("nodes"))).toEqual([
    "default events create,get",
    "vault secrets:key get",
  ]);
  expect(listed(bridge)).toEqual(["* nodes list,watch"]);
});

test("under `namespaces` a permission goes into Roles, unless its resource is in no namespace", () => {
  const permissions = [
    { apiGroups: [""], resources: ["pods/eviction", "nodes"], verbs: ["create"] },
    { apiGroups: ["rbac.authorization.k8s.io"], resources: ["clusterroles"], resourceNames: ["edit"], verbs: ["bind"] },
  ];
  const { own } = derive({ type: "sink", for: [Pod], reads: [ClusterRole], permissions }, ["a"]);
  expect(listed(own)).toEqual([
    "* clusterroles get,list",
    "* nodes create",
    "a clusterroles:edit bind",
    "a pods/eviction create",
  ]);
});

test("a permission to watch lets the bridge cache a kind that is known only at run time", () => {
  const permissions = [{ apiGroups: ["example.com"], resources: ["cats"], verbs: ["get", "list", "watch"] }];
  const planned = validator({ plan: () => ({ hooks: [] }), permissions, validate() {} });
  expect(derive(planned).open).toBe(true);
  expect(listed(derive(planned).bridge)).toEqual(["* cats list,watch"]);
  expect(() => derive(planned, ["a"])).toThrow("the scope of cats (example.com) is unknown");
});

test("a kind in another cluster needs only the Secret that leads there", () => {
  const far = {
    ...defineKind({ apiVersion: "far.example/v1", kind: "Ship" }),
    cluster: { name: "east", kubeconfig: { namespace: "fleet", name: "east", key: "kubeconfig" } },
  };
  const { own, caller, bridge } = derive({ type: "sink", for: [far], reads: [far] });
  for (const grants of [own, caller, bridge]) expect(listed(grants)).toEqual(["fleet secrets:east get"]);
});

test("a plural is never guessed", () => {
  const unknown = reconciler({ for: defineKind({ apiVersion: "example.com/v1", kind: "Cat" }), reconcile });
  expect(() => derive(unknown)).toThrow("the plural and scope of Cat (example.com/v1) are unknown");
});

test("rules grant exactly what was derived, in whatever order it came", () => {
  const maybe = (...values: string[]) => fc.constantFrom(undefined, ...values);
  const grant = fc.record({
    namespace: maybe("a", "b"),
    group: fc.constantFrom("", "apps"),
    resource: fc.constantFrom("pods", "secrets", "pods/status"),
    verb: fc.constantFrom("get", "list", "patch"),
    name: maybe("x", "y"),
  });
  const asSet = (grants: Grant[]) =>
    new Set(grants.map((g) => [g.namespace, g.group, g.resource, g.verb, g.name].join()));
  const property = fc.property(fc.array(grant, { maxLength: 40 }), (grants) => {
    const rules = rulesByNamespace(grants);
    const granted = rules.flatMap(([namespace, here]) =>
      here.flatMap((rule) => grantsOf(rule, [namespace || undefined])),
    );
    expect(asSet(granted)).toEqual(asSet(grants));
    expect(rulesByNamespace(grants.toReversed())).toEqual(rules);
  });
  fc.assert(property, { seed: 1 });
});

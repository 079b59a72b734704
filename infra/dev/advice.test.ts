import { expect, it } from "vitest";
import { parse } from "yaml";
import { ConfigMap, reconciler, Secret, validator } from "../../shared/index.ts";
import type { Member } from "../deploy/members.ts";
import { deriveRights } from "../deploy/rights/derive.ts";
import { allows } from "../deploy/rights/grants.ts";
import { KindTable } from "../deploy/rights/kind-table.ts";
import type { ProjectFunction } from "../project/project.ts";
import { adviceFor, adviceForUndeclared, refusedGrant, rulesToAdd } from "./advice.ts";
import { identitiesOf } from "./identities.ts";

const functions = [
  { name: "own", handler: "/p/own.ts" },
  { name: "packed", handler: "/packs/a.ts", pack: "a" },
] as ProjectFunction[];
const setting = { project: { configPath: "/p/serverless.yml", functions }, kinds: new KindTable() };
const definition = reconciler({ for: ConfigMap, writesUndeclared: true, reconcile() {} });
const ROLES = { path: "/apis/rbac.authorization.k8s.io/v1/clusterroles/wide", body: "{}" };
const ESCALATION = 'user "u" (groups=["g"]) is attempting to grant RBAC permissions not currently held:';

it("turns the authorizer's refusal into a rule, for the handler or else for serverless.yml", () => {
  const message = `pods "a" is forbidden: User "u" cannot patch resource "pods/status" in API group "" in the namespace "shop"`;
  const refused = refusedGrant(message, { path: "/api/v1/namespaces/shop/pods/a/status" })!;
  expect(refused).toEqual({ namespace: "shop", group: "", resource: "pods/status", verb: "patch", name: "a" });
  const line = 'permissions: [{ apiGroups: [""], resources: ["pods/status"], verbs: ["patch"] }]';
  const advise = (name: string) => adviceFor(refused, { name, entry: name, definition }, setting);
  expect(advise("own")).toBe(`add to own in /p/own.ts: ${line}`);
  expect(advise("packed")).toBe(`add under provider.functions.packed in /p/serverless.yml: ${line}`);
  const { permissions } = parse(line);
  expect(allows(deriveRights(definition, { ...setting, namespaces: ["shop"] }, permissions).own, refused)).toBe(true);
});

it("has no advice for a refusal that is not about rights", () => {
  const message = 'pods "a" is forbidden: exceeded quota: small';
  expect(refusedGrant(message, ROLES)).toBeUndefined();
  expect(adviceFor(rulesToAdd(message, ROLES), { name: "own", entry: "own", definition }, setting)).toBeUndefined();
});

it("names what a role would grant, or `escalate` where a rule cannot", () => {
  const named = '{APIGroups:["apps"], Resources:["deployments"], ResourceNames:["a" "b"], Verbs:["get" "patch"]}';
  expect(rulesToAdd(`${ESCALATION}\n${named}`, ROLES)).toEqual([
    { apiGroups: ["apps"], resources: ["deployments"], resourceNames: ["a", "b"], verbs: ["get", "patch"] },
  ]);
  expect(rulesToAdd(`${ESCALATION}\n${named}\n{NonResourceURLs:["/metrics"], Verbs:["get"]}`, ROLES)).toEqual([
    { apiGroups: ["rbac.authorization.k8s.io"], resources: ["clusterroles"], verbs: ["escalate"] },
  ]);
});

it.each([
  ['own-a has not declared Deployment.apps/v1; add it to "reads" or "writes"', "", "reads: [Deployment]"],
  ['own-a has not declared Secret/v1; add it to "reads" or "writes"', "at Writer.target (", "writes: [Secret]"],
  ['own-a may only read Job.batch/v1; add it to "writes"', "", "writes: [Job]"],
  ['Route.a.example.com/v1 has not been declared; add it to "reads"', "", "reads: [Route]"],
])("gives the entry for: %s", (error, stack, entry) => {
  expect(adviceForUndeclared(error, stack, "own-a", setting.project)).toBe(`add to own-a in /p/own.ts: ${entry}`);
});

it("shares an identity only where `deploy` shares a ServiceAccount, and names roles after their rules", () => {
  const member = (name: string, declared: Member["definition"]) => {
    const caller = declared.type === "reconciler" ? "dispatcher" : "webhook";
    const rights = deriveRights(declared, { ...setting, namespaces: undefined });
    return { name, entry: "shop", definition: declared, caller, rights } as Member;
  };
  const guard = (reads = [Secret]) => validator({ for: ConfigMap, reads, validate() {} });
  const identities = (reads?: []) =>
    identitiesOf("s", [member("shop-a", guard(reads)), member("shop-b", guard([])), member("shop-c", definition)]);
  const [admission, worker] = identities();
  expect([admission!.members.length, worker!.user]).toEqual([2, "system:serviceaccount:watchbill-s:fn-shop-c"]);
  const secrets = { group: "", resource: "secrets", verb: "get" };
  expect([admission, worker].map((identity) => allows(identity!.grants, secrets))).toEqual([true, false]);
  expect(identities([]).map(({ role }) => [admission!.role, worker!.role].includes(role))).toEqual([false, true]);
});

import { afterAll, beforeAll, expect, test } from "vitest";
import { apply, find, kubectl, namespace } from "../target.ts";
import { useService } from "../use-service.ts";

useService({ config: { service: "guard", packs: { references: { ruleSets: ["core"], strictCore: true } } } });

const DEPOT = "wb-test-depot";
beforeAll(async () => void (await apply(namespace(DEPOT))));
afterAll(async () => void (await kubectl(`delete namespace ${DEPOT} --wait=false --ignore-not-found`)));

const named = (apiVersion: string, kind: string, name: string) => ({
  apiVersion,
  kind,
  metadata: { namespace: DEPOT, name },
});

test("a Deployment may not name a missing Secret, and a Secret in use stays", async () => {
  const labels = { app: "web" };
  const containers = [{ name: "web", image: "web", envFrom: [{ secretRef: { name: "db" } }] }];
  const deployment = {
    ...named("apps/v1", "Deployment", "web"),
    spec: { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: { containers } } },
  };
  await expect(apply(deployment)).rejects.toThrow(/denied.*db/);
  await apply(named("v1", "Secret", "db"), deployment);
  await expect(kubectl(`delete secret --namespace=${DEPOT} db`)).rejects.toThrow(/denied.*web/);
  await kubectl(`delete deployment --namespace=${DEPOT} web`);
  await kubectl(`delete secret --namespace=${DEPOT} db`);
});

test("a ReferenceRule takes effect with no deploy", async ({ onTestFinished }) => {
  onTestFinished(async () => void (await kubectl("delete referencerule wb-test-owners")));
  await apply({
    apiVersion: "watchbill.dev/v1alpha1",
    kind: "ReferenceRule",
    metadata: { name: "wb-test-owners" },
    spec: {
      from: [{ apiVersion: "v1", kind: "ConfigMap" }],
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": DEPOT } },
      dryRun: "Enforce",
      references: [{ path: "data.account", to: [{ apiVersion: "v1", kind: "ServiceAccount" }] }],
    },
  });
  const conditions = async () => (await find("referencerule wb-test-owners")).status?.conditions;
  await expect.poll(conditions).toMatchObject([{ type: "Ready", status: "True" }]);

  const attempt = (account: string) =>
    kubectl(`create configmap job --namespace=${DEPOT} --from-literal=account=${account} --dry-run=server`).catch(
      String,
    );
  await expect.poll(() => attempt("nobody")).toMatch(/denied.*nobody/);
  expect(await attempt("default")).toContain("created");
});

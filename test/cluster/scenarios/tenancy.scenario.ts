import { expect, test } from "vitest";
import { apply, find, kubectl } from "../target.ts";
import { useService } from "../use-service.ts";

useService({ config: { service: "campus", packs: { tenancy: {} } } });

const NAME = "wb-test-observatory";
const OWNER = "owner@example.org";
const typed = (kind: string, metadata: object, spec: object) => ({
  apiVersion: "core.edgenet.io/v1alpha1",
  kind,
  metadata,
  spec,
});

const ownerMay = (request: string) =>
  kubectl(`auth can-i ${request} --as=${OWNER}`).then(
    () => true,
    () => false,
  );
const cpuIn = async (namespace: string) =>
  (await find(`resourcequota --namespace=${namespace} core-quota`))?.spec.hard.cpu;

test("a Tenant gets a namespace, an owner, isolation and a budget", async () => {
  await apply(
    typed(
      "Tenant",
      { name: NAME },
      {
        fullname: "Observatory",
        shortname: "observatory",
        url: "https://example.org",
        contact: { email: OWNER },
        enabled: true,
      },
    ),
    typed(
      "TenantResourceQuota",
      { name: NAME },
      {
        claim: { initial: { resourcelist: { cpu: 4, memory: "8Gi" } } },
        drop: { monitoring: { resourcelist: { cpu: "500m" } } },
      },
    ),
  );
  await expect.poll(async () => (await find(`tenant ${NAME}`)).status).toMatchObject({ state: "Established" });
  await expect.poll(() => cpuIn(NAME)).toBe("3500m");
  expect(await find(`networkpolicy --namespace=${NAME} baseline`)).toBeDefined();
  expect(await ownerMay(`create deployments --namespace=${NAME}`)).toBe(true);
  expect(await ownerMay("create deployments --namespace=default")).toBe(false);
});

test("disabling it takes the owner's rights away", async () => {
  await kubectl(`patch tenant ${NAME} --type=merge --patch={"spec":{"enabled":false}}`);
  await expect.poll(() => ownerMay(`create deployments --namespace=${NAME}`)).toBe(false);
});

test("deleting it removes its namespace and its quota", async () => {
  await kubectl(`delete tenant ${NAME} --timeout=2m`);
  await expect.poll(() => find(`namespace ${NAME}`)).toBeUndefined();
  await expect.poll(() => find(`tenantresourcequota ${NAME}`)).toBeUndefined();
});

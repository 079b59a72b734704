import { expect, test } from "vitest";
import { Namespace } from "watchbill";
import { fixture, simulate } from "watchbill/testing";
import { SubNamespace, Tenant } from "./kinds.ts";
import { ClusterNetworkPolicy } from "./optional-kinds.ts";
import subnamespace from "./subnamespace/index.ts";
import tenant from "./tenant/index.ts";

async function withTenant(enabled: boolean) {
  const spec = { fullname: "Lab", shortname: "lab", url: "", contact: { email: "owner@example.org" }, enabled: true };
  const simulation = await simulate(
    { tenant, subnamespace },
    {
      crds: [new URL("crds", import.meta.url)],
      clusterScoped: [ClusterNetworkPolicy],
      objects: [
        fixture(Namespace, { metadata: { name: "kube-system" } }),
        fixture(Tenant, { metadata: { name: "lab" }, spec }),
      ],
    },
  );
  await simulation.settle();
  await simulation.patch(Tenant, "lab", { spec: { enabled } });
  await simulation.settle();
  return simulation;
}

const survey = fixture(SubNamespace, { metadata: { namespace: "lab", name: "survey" }, spec: { workspace: {} } });

test("a workspace of an enabled tenant takes one run, and does not wake the tenant", async () => {
  const simulation = await withTenant(true);
  await simulation.apply(SubNamespace, survey);
  expect((await simulation.settle()).runs).toMatchObject([{ function: "subnamespace", outcome: "done" }]);
  expect((await simulation.get(SubNamespace, survey.metadata))?.status?.state).toBe("Established");
});

test("one of a disabled tenant wakes it, and is deleted", async () => {
  const simulation = await withTenant(false);
  await simulation.apply(SubNamespace, survey);
  await simulation.settle();
  expect(await simulation.list(SubNamespace)).toEqual([]);
});

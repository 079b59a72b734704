import { expect, onTestFinished, test } from "vitest";
import { allReconciled, underLoad } from "../load.ts";
import { incarnationsOf } from "../pods.ts";
import { deploy, remove } from "../service.ts";
import { apply, find, items, kubectl, namespace } from "../target.ts";
import { status } from "../tunnel.ts";
import { explainFailures, refusalsOf } from "../use-service.ts";
import { SHOP, WIDGETS } from "../widgets.ts";

explainFailures();

const YARD = "wb-test-yard";

// It shares the watch on ConfigMaps with the service that is there already.
const neighbour = {
  config: { service: "neighbour", namespaces: [YARD], functions: { accounts: { handler: "accounts.ts" } } },
  files: {
    "accounts.ts": `
      import { ConfigMap, reconciler, ServiceAccount } from "watchbill";
      export default reconciler({
        for: ConfigMap,
        owns: [ServiceAccount],
        async reconcile({ metadata }, ctx) {
          await ctx.apply(ServiceAccount, { metadata: { name: metadata.name } });
        },
      });`,
  },
};

const configMap = (namespace: string) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace, name: "robot" },
});
const services = async () => (await status()).services.map(({ name }) => name).sort();

test("a second project joins the platform, and is removed alone", async () => {
  await apply(namespace(YARD));
  onTestFinished(async () => void (await kubectl(`delete namespace ${YARD} --wait=false`)));
  const others = async () => [await incarnationsOf("system"), await incarnationsOf(WIDGETS, "dispatcher")];
  const before = await others();

  expect(await deploy(neighbour)).toContain("The platform is left as it is");
  await apply(configMap(SHOP), configMap(YARD));
  await expect.poll(() => find(`serviceaccount --namespace=${YARD} robot`)).toBeDefined();
  expect(await find(`serviceaccount --namespace=${SHOP} robot`)).toBeUndefined();
  expect(await services()).toEqual(["neighbour", WIDGETS]);
  expect(await refusalsOf("neighbour")).toEqual([]);

  expect(await underLoad("neighbour", () => remove("neighbour"))).toEqual([]);
  await allReconciled();
  expect(await others()).toEqual(before);
  expect(await services()).toEqual([WIDGETS]);
  expect(await find(`serviceaccount --namespace=${YARD} robot`)).toBeDefined();
  const kinds = "namespaces,clusterroles,clusterrolebindings,roles,rolebindings,flowschemas,serviceaccounts,cronjobs";
  await expect.poll(() => items(`${kinds} --all-namespaces --selector=watchbill.dev/owner=neighbour`)).toEqual([]);
});

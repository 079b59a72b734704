import { expect, test } from "vitest";
import { allReconciled } from "../load.ts";
import { podsOf } from "../pods.ts";
import { deploy, remove } from "../service.ts";
import { apply, find, items } from "../target.ts";
import { history } from "../tunnel.ts";
import { explainFailures } from "../use-service.ts";
import { SHOP, widget, WIDGETS, widgets } from "../widgets.ts";

explainFailures();

const recordsOfKeepsake = async () => (await history("object.>")).filter((record) => record.includes("remember me"));
let records: string[];

test("remove keeps users' objects and the audit log, and blocks no write", async () => {
  await apply(widget("keepsake", "remember me"));
  await allReconciled();
  await expect.poll(recordsOfKeepsake).not.toEqual([]);
  records = await recordsOfKeepsake();

  await remove(WIDGETS);
  expect(await podsOf(WIDGETS)).toEqual([]);
  expect(await find(`widget --namespace=${SHOP} keepsake`)).toBeDefined();
  expect(await find(`configmap --namespace=${SHOP} keepsake`)).toMatchObject({ data: { message: "remember me" } });
  expect(await recordsOfKeepsake()).toEqual(expect.arrayContaining(records));
  await apply(widget("meanwhile", "nobody is listening"));
});

test("the audit log outlives the platform, and the next deploy catches up", async () => {
  await remove(WIDGETS, "--platform");
  expect(await podsOf("system")).toEqual([]);
  expect(await items("persistentvolumeclaims --namespace=watchbill-system")).toHaveLength(3);

  await deploy(widgets());
  expect(await recordsOfKeepsake()).toEqual(expect.arrayContaining(records));
  await allReconciled("first");
});

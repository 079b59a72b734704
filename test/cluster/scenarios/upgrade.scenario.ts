import { expect, test } from "vitest";
import { allReconciled, underLoad } from "../load.ts";
import { podsOf } from "../pods.ts";
import { deploy } from "../service.ts";
import { apply, items } from "../target.ts";
import { history, status } from "../tunnel.ts";
import { explainFailures } from "../use-service.ts";
import { SHOP, widget, WIDGETS, widgets } from "../widgets.ts";

explainFailures();

test("an upgrade under load refuses no write, loses none, and reruns every key on the new code", async () => {
  await apply(widget("untouched", "from before"));
  await allReconciled("first");
  const names = async () => {
    const pods = [
      await podsOf("system", "bridge"),
      await podsOf(WIDGETS, "dispatcher"),
      await podsOf(WIDGETS, "webhook"),
    ];
    return pods.flat().map(({ metadata }) => metadata.name);
  };
  const before = await names();

  expect(await underLoad("upgrade", () => deploy(widgets("second")))).toEqual([]);

  expect((await names()).filter((name) => before.includes(name))).toEqual([]);
  await allReconciled("second");
  await expect(apply(widget("mute", ""))).rejects.toThrow("the second release wants a message");
  await expect.poll(status).toMatchObject({ healthy: true });

  const uids = (await items(`widgets --namespace=${SHOP}`)).map(({ metadata }) => metadata.uid);
  async function unrecorded() {
    const recorded = new Set((await history("object.>")).map((record) => JSON.parse(record).uid));
    return uids.filter((uid) => !recorded.has(uid));
  }
  await expect.poll(unrecorded).toEqual([]);
});

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ConfigMap, defineIndex, defineKind, reconciler, Secret, watch } from "watchbill";
import { ANCHOR, NAMESPACE, SECRET, type Place, type Stamp, type WidgetBody } from "./terms.ts";

export const Widget = defineKind<WidgetBody>({
  apiVersion: "faults.example.com/v1",
  kind: "Widget",
  secret: ["spec.password"],
});

const anchors = defineIndex(ConfigMap, "anchors", ({ metadata }) => (metadata.name === ANCHOR ? [ANCHOR] : []));

/** Whether the run is to break this rule on purpose. */
export const breaks = (rule: string) => process.env.FAULTS_BREAK?.split(",").includes(rule);

const firstCounts = new Map<string, number>();
let sleepers: Promise<unknown> = Promise.resolve();

/** Every run writes at once, so that none goes unseen, and writes again after a sleep that ignores `ctx.signal`. */
export const widgetFunction = (place: Place) =>
  reconciler({
    for: Widget,
    selector: { matchLabels: { place } },
    owns: [ConfigMap],
    watches: [watch(Secret, { references: ({ spec }) => (spec.usesSecret ? [{ name: SECRET }] : []) })],
    indexes: [anchors],
    settings: { "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }) } },
    finalize() {},
    async reconcile({ metadata: { name, uid, generation }, spec, status }, ctx) {
      const [run, began, count] = [randomUUID(), Date.now(), status?.count ?? 0];
      const secret = spec.usesSecret ? await ctx.get(Secret, SECRET, { live: true }) : undefined;
      if (secret) ctx.log.info(`read ${secret.data?.value}`);
      if (spec.fails) throw new Error(`cannot use ${(await ctx.get(Widget, name, { live: true }))?.spec.password}`);

      const found = {
        get: await ctx.get(ConfigMap, ANCHOR),
        list: (await ctx.list(ConfigMap, { namespace: NAMESPACE })).find(({ metadata }) => metadata.name === ANCHOR),
        lookup: (await ctx.lookup(anchors, ANCHOR))[0],
      };
      const missed = Object.entries(found).flatMap(([way, anchor]) => (anchor ? [] : way));
      if (breaks("G3") && !firstCounts.has(uid)) firstCounts.set(uid, count);
      const saw = firstCounts.get(uid) ?? count;
      const stamp = () =>
        JSON.stringify({ run, widget: name, uid, began, asked: Date.now(), saw, missed } satisfies Stamp);

      await ctx.setStatus({ count: count + 1, stamp: stamp() });
      const slept = sleep(status?.done?.generation === generation ? 0 : spec.sleepMs);
      await (breaks("G7") ? (sleepers = Promise.all([sleepers, slept])) : slept);
      if (breaks("G2") && ctx.signal.aborted) await writeUnguarded(name, stamp());
      const leak = breaks("G6") && secret?.data;
      await ctx.apply(ConfigMap, { metadata: { name }, data: { message: spec.message, stamp: stamp(), ...leak } });
      const { release } = ctx.settings as { release: number };
      const done = { generation, release, secretRound: secret?.metadata.labels?.round ?? "" };
      await ctx.setStatus({ count: count + 2, stamp: stamp(), done });
      return breaks("G4") && spec.sleepMs ? { requeueAfter: 1000 } : undefined;
    },
  });

async function writeUnguarded(name: string, stamp: string) {
  const { clusters, users } = JSON.parse(readFileSync(process.env.KUBECONFIG!, "utf8"));
  await fetch(`${clusters[0].cluster.server}/api/v1/namespaces/${NAMESPACE}/configmaps/${name}`, {
    method: "PATCH",
    headers: { authorization: `Bearer ${users[0].user.token}`, "content-type": "application/merge-patch+json" },
    body: JSON.stringify({ data: { stamp } }),
  });
}

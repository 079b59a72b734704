import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { defineKind, Secret, type Kind } from "../../shared/index.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { inChunks } from "../../infra/loops/waiting.ts";
import { connectKube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject } from "../support/replica.ts";
import { median, serverCount, withRig, type Figure } from "./rig.ts";

const SECRETS = 20_000;
const REFERRERS = 5000;
const FEW_REFERRERS = 100;
const CREATES = 1500;
const DELETES = 100;

const named = (kind: string, apiVersion = "bench.example.com/v1") => defineKind({ apiVersion, kind });
// Alike but for their webhook: one that allows all, a rule with its defaults, and a rule that has each name reviewed.
const [Plain, Checked, Strict] = [named("Plain"), named("Checked"), named("Strict")];
const Rule = named("ReferenceRule", "watchbill.dev/v1alpha1");
const Webhooks = named("ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1");

const upTo = (count: number) => [...Array(count).keys()];
const p99 = (times: number[]) => times.toSorted((a, b) => a - b)[Math.floor(0.99 * times.length)]!;

async function timed(work: () => Promise<unknown>) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export function admission(): Promise<Figure[]> {
  return withRig(async ({ cluster }) => {
    const kube = await connectKube(cluster.kubeconfig);
    const config = await writeProject(cluster.directory, {
      "serverless.yml": "service: guard\npacks:\n  references:\n",
    });
    await watchbill(cluster, "install", "--config", config);
    await Promise.all([Plain, Checked, Strict].map((kind) => kube.define(kind)));
    await inChunks(
      upTo(SECRETS),
      (index) => kube.create(Secret, `secret-${index}`, { stringData: { key: "value" } }),
      32,
    );

    // No name comes up twice in a row of creates, so no review of a name is remembered.
    let made = 0;
    const pick = () => `secret-${(made++ * 7919) % SECRETS}`;
    const refer = (kind: Kind) =>
      kube.create(kind, `referrer-${made}`, { spec: { secrets: [pick(), pick(), pick()] } });
    await inChunks(upTo(FEW_REFERRERS), () => refer(Checked), 32);

    const allowAll = fork(new URL("allow-all.js", import.meta.url));
    const [clientConfig] = await once(allowAll, "message");
    const rules = [
      { apiGroups: ["bench.example.com"], apiVersions: ["v1"], resources: ["plains"], operations: ["CREATE"] },
    ];
    const webhook = {
      name: "allow.example.com",
      clientConfig,
      rules,
      sideEffects: "None",
      admissionReviewVersions: ["v1"],
    };
    await kube.create(Webhooks, "allow-all", { webhooks: [webhook] });
    for (const [{ apiVersion, kind }, policy] of [
      [Checked, { ifDeleted: "Deny" }],
      [Strict, { ifUnreadable: "Deny" }],
    ] as const) {
      const references = [{ path: "spec.secrets[]", to: [{ apiVersion: "v1", kind: "Secret" }], ...policy }];
      await kube.create(Rule, kind.toLowerCase(), { spec: { from: [{ apiVersion, kind }], references } });
    }
    const url = `https://127.0.0.1:${await choosePort(cluster.directory, "webhook")}`;
    const replica = spawnReplica(cluster, config, ["--webhook-url", url]);

    async function settle() {
      const busy = () => replica.metric("process_cpu_seconds_total");
      for (let before = -1, now = await busy(); now - before > 0.15; [before, now] = [now, await busy()])
        await sleep(2000);
    }

    async function deleteTime() {
      await settle();
      await kube.delete(Secret, "secret-0").then(
        () => Promise.reject(new Error("a Secret in use was deleted")),
        () => {},
      );
      const times: number[] = [];
      for (const index of upTo(DELETES)) {
        await kube.create(Secret, `unused-${index}`);
        times.push(await timed(() => kube.delete(Secret, `unused-${index}`)));
      }
      return median(times);
    }

    try {
      await replica.ready();
      const few = await deleteTime();
      await inChunks(upTo(REFERRERS - FEW_REFERRERS), () => refer(Checked), 32);
      await inChunks(upTo(REFERRERS), () => refer(Plain), 32);
      const many = await deleteTime();

      // The webhook's look at its own certificates is a read of a Secret too, and comes with one of each configuration.
      const count = (resource: string) => serverCount(kube.api, "apiserver_request_total", "GET|LIST", resource);
      const reads = async () => (await count("secrets")) - (await count("mutatingwebhookconfigurations"));
      const [plain, checked, strict] = [[], [], []] as [number[], number[], number[]];
      const measuredFrom = await reads();
      for (let block = 0; block < CREATES / 50; block++) {
        for (const [kind, times] of [
          [Plain, plain],
          [Checked, checked],
          [Strict, strict],
        ] as const) {
          for (let index = 0; index < 50; index++) times.push(await timed(() => refer(kind)));
          // What Watchbill does afterwards must not count against the next kind.
          await sleep(250);
        }
      }
      const readCount = (await reads()) - measuredFrom;

      const compare = (name: string, of: typeof median, most: number): Figure => ({
        measure: `Create with three references, ${name}, against a webhook that allows all`,
        result:
          `${(of(checked) / of(plain)).toFixed(2)} times; ${of(checked).toFixed(1)} against ${of(plain).toFixed(1)} ms. ` +
          `With ifUnreadable: Deny, ${(of(strict) / of(plain)).toFixed(2)} times`,
        target: `at most ${most}`,
        met: of(checked) / of(plain) <= most,
      });
      return [
        compare("median", median, 1.25),
        compare("p99", p99, 2),
        {
          measure: "Reads of referenced Secrets",
          result: `${Math.max(readCount, 0)} in ${2 * CREATES} creates`,
          target: "none",
          met: readCount <= 1,
        },
        {
          measure: "Protected delete, 5,000 unrelated referrers against 100",
          result: `${(many / few).toFixed(2)} times; ${many.toFixed(1)} against ${few.toFixed(1)} ms`,
          target: "no slower (within 1.2)",
          met: many / few <= 1.2,
        },
      ];
    } finally {
      allowAll.kill();
      await Promise.all([replica.kill(), kube.close()]);
    }
  });
}

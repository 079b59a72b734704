import { setTimeout as sleep } from "node:timers/promises";
import { defineKind, Role, RoleBinding, type Kind, type KubeObject } from "../../shared/index.ts";
import { collectionPath, discover, listPages } from "../../infra/kube/resources.ts";
import { watchEvents } from "../../infra/kube/watch.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { inChunks } from "../../infra/loops/waiting.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { spawnReplica, watchbill, writeProject } from "../support/replica.ts";
import { withRig, type Figure } from "./rig.ts";

const WIDGETS = 3000;
const WORKSPACES = 500;
const [FEW_TENANTS, MANY_TENANTS] = [500, 5000];
const AT_A_TIME = 32;

const named = (kind: string) =>
  defineKind<{ status?: { state?: string } }>({ apiVersion: "core.edgenet.io/v1alpha1", kind });
const [Tenant, Quota, SubNamespace] = [named("Tenant"), named("TenantResourceQuota"), named("SubNamespace")];

const tenant = {
  spec: { fullname: "", shortname: "", url: "", contact: { email: "owner@example.org" }, enabled: true },
};

/** One replica with the pack's defaults, and its webhooks. */
function withPack<T>(measure: (kube: Kube) => Promise<T>) {
  return withRig(async ({ cluster }) => {
    const config = await writeProject(cluster.directory, {
      "serverless.yml": "service: campus\npacks:\n  tenancy: {}\n",
    });
    await watchbill(cluster, "install", "--config", config);
    const url = `https://127.0.0.1:${await choosePort(cluster.directory, "webhook")}`;
    const replica = spawnReplica(cluster, config, ["--webhook-url", url]);
    const kube = await connectKube(cluster.kubeconfig);
    try {
      await replica.ready();
      await sleep(2000);
      return await measure(kube);
    } finally {
      await Promise.all([replica.stop(), kube.close()]);
    }
  });
}

/** Creates objects, watches until all are Established, and gives the rate a second. */
async function establish({ api }: Kube, kind: Kind, namespace: string | undefined, names: string[], body: object) {
  const resource = await discover(api, kind);
  const waiting = new Set(names);
  let { resourceVersion } = (await listPages(api, resource, {}).next()).value as { resourceVersion: string };
  async function watch() {
    const signal = AbortSignal.timeout(600_000);
    while (waiting.size > 0) {
      for await (const events of watchEvents(api, resource, { resourceVersion, silenceMs: 600_000, signal })) {
        for (const { object } of events) {
          const { metadata, status } = object as KubeObject & { status?: { state?: string } };
          resourceVersion = metadata.resourceVersion;
          if (status?.state === "Established") waiting.delete(metadata.name);
        }
        if (waiting.size === 0) return;
      }
    }
  }
  const create = (name: string) => {
    const object = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name }, ...body };
    return api.text({ method: "POST", path: collectionPath(resource, namespace), body: JSON.stringify(object) });
  };
  const started = performance.now();
  await Promise.all([watch(), inChunks(names, create, AT_A_TIME)]);
  return (1000 * names.length) / (performance.now() - started);
}

const namesOf = (count: number, stem: string) => Array.from({ length: count }, (_, index) => `${stem}-${index}`);

/** Each inherits a Role and a RoleBinding, and also the tenant's own binding and network policy. */
export function workspaceRate(limited: boolean, count = WORKSPACES) {
  return withPack(async (kube) => {
    const resourcelist = { cpu: count, memory: `${count}Gi` };
    if (limited) await kube.create(Quota, "lab", { spec: { claim: { initial: { resourcelist } } } });
    await establish(kube, Tenant, undefined, ["lab"], tenant);
    const key = { namespace: "lab", name: "readers" };
    await kube.create(Role, key, { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] });
    await kube.create(RoleBinding, key, {
      roleRef: { kind: "Role", name: key.name },
      subjects: [{ kind: "User", name: "reader" }],
    });
    await sleep(500);
    const workspace = limited ? { resourceallocation: { cpu: 1, memory: "1Gi" } } : {};
    const rate = await establish(kube, SubNamespace, "lab", namesOf(count, "team"), { spec: { workspace } });
    for (const kind of [Role, RoleBinding] as Kind[]) {
      const copies = (await kube.list(kind)).filter(({ metadata }) => metadata.name === key.name).length - 1;
      if (copies !== count) throw new Error(`${copies} of ${count} workspaces have inherited the ${kind.kind}`);
    }
    return rate;
  });
}

export function tenantRate(count: number) {
  return withPack((kube) => establish(kube, Tenant, undefined, namesOf(count, "tenant"), tenant));
}

function ratio(measure: string, rate: number, against: number, least: number): Figure {
  const result = `${(rate / against).toFixed(2)}; ${rate.toFixed(0)} against ${against.toFixed(0)} a second`;
  return { measure, result, target: `at least ${least}`, met: rate / against >= least };
}

export async function workspaces(): Promise<Figure[]> {
  const ceiling = await withRig(({ driver }) => sleep(2000).then(() => driver.createMany(WIDGETS)), { ceiling: true });
  const [open, limited] = [await workspaceRate(false), await workspaceRate(true)];
  return [
    ratio(`${WORKSPACES} workspaces, share of the Widget ceiling`, open, ceiling, 0.15),
    ratio("The same under a quota, against none", limited, open, 0.7),
  ];
}

export async function tenants(): Promise<Figure[]> {
  const [few, many] = [await tenantRate(FEW_TENANTS), await tenantRate(MANY_TENANTS)];
  return [ratio("5,000 tenants, against 500", many, few, 0.8)];
}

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
/** A round that is cut off has missed its target. */
const SECONDS = { workspaces: 60, fewTenants: 60, manyTenants: 400 };

interface Round {
  established: number;
  of: number;
  /** A second. */
  rate: number;
}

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
      await Promise.all([replica.kill(), kube.close()]);
    }
  });
}

/** Creates objects, watches until all are Established or the time is up. */
async function establish(
  { api }: Kube,
  kind: Kind,
  namespace: string | undefined,
  names: string[],
  body: object,
  seconds: number,
): Promise<Round> {
  const resource = await discover(api, kind);
  const waiting = new Set(names);
  let { resourceVersion } = (await listPages(api, resource, {}).next()).value as { resourceVersion: string };
  const signal = AbortSignal.timeout(1000 * seconds);
  async function watch() {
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
    signal.throwIfAborted();
    const object = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name }, ...body };
    return api.text({ method: "POST", path: collectionPath(resource, namespace), body: JSON.stringify(object) });
  };
  const started = performance.now();
  await Promise.all([watch(), inChunks(names, create, AT_A_TIME)]).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  const established = names.length - waiting.size;
  return { established, of: names.length, rate: (1000 * established) / (performance.now() - started) };
}

const namesOf = (count: number, stem: string) => Array.from({ length: count }, (_, index) => `${stem}-${index}`);

/** Each inherits a Role and a RoleBinding, and also the tenant's own binding and network policy. */
export function workspaceRate(limited: boolean, count = WORKSPACES) {
  return withPack(async (kube) => {
    const resourcelist = { cpu: count, memory: `${count}Gi` };
    if (limited) await kube.create(Quota, "lab", { spec: { claim: { initial: { resourcelist } } } });
    await establish(kube, Tenant, undefined, ["lab"], tenant, SECONDS.fewTenants);
    const key = { namespace: "lab", name: "readers" };
    await kube.create(Role, key, { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] });
    await kube.create(RoleBinding, key, {
      roleRef: { kind: "Role", name: key.name },
      subjects: [{ kind: "User", name: "reader" }],
    });
    await sleep(500);
    const workspace = limited ? { resourceallocation: { cpu: 1, memory: "1Gi" } } : {};
    const round = await establish(
      kube,
      SubNamespace,
      "lab",
      namesOf(count, "team"),
      { spec: { workspace } },
      SECONDS.workspaces,
    );
    for (const kind of [Role, RoleBinding] as Kind[]) {
      const copies = (await kube.list(kind)).filter(({ metadata }) => metadata.name === key.name).length - 1;
      if (copies < round.established)
        throw new Error(`${copies} of ${round.established} workspaces have inherited the ${kind.kind}`);
    }
    return round;
  });
}

export function tenantRate(count: number, seconds: number) {
  return withPack((kube) => establish(kube, Tenant, undefined, namesOf(count, "tenant"), tenant, seconds));
}

function ratio(measure: string, round: Round, against: Round, least: number): Figure {
  const share = round.rate / against.rate;
  const cutOff = [round, against].flatMap(({ established, of }) =>
    established < of ? `cut off at ${established} of ${of}` : [],
  );
  const rates = `${round.rate.toFixed(0)} against ${against.rate.toFixed(0)} a second`;
  const result = [share.toFixed(2), rates, ...cutOff].join("; ");
  return { measure, result, target: `at least ${least}`, met: share >= least && cutOff.length === 0 };
}

export async function workspaces(): Promise<Figure[]> {
  const ceiling = await withRig(({ driver }) => sleep(2000).then(() => driver.createMany(WIDGETS)), { ceiling: true });
  const [open, limited] = [await workspaceRate(false), await workspaceRate(true)];
  return [
    ratio(
      `${WORKSPACES} workspaces, share of the Widget ceiling`,
      open,
      { established: WIDGETS, of: WIDGETS, rate: ceiling },
      0.15,
    ),
    ratio("The same under a quota, against none", limited, open, 0.7),
  ];
}

export async function tenants(): Promise<Figure[]> {
  const [few, many] = [
    await tenantRate(FEW_TENANTS, SECONDS.fewTenants),
    await tenantRate(MANY_TENANTS, SECONDS.manyTenants),
  ];
  return [ratio("5,000 tenants, against 500", many, few, 0.8)];
}

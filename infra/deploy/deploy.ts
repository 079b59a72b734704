import semver from "semver";
import type { KubeObject } from "../../shared/index.ts";
import { untilServed } from "../cli/install.ts";
import { inChunks } from "../loops/waiting.ts";
import { packageVersion } from "../project/own-package.ts";
import { SECRET, type Cluster, type Named } from "./cluster/cluster.ts";
import { differenceOf, type Difference } from "./cluster/difference.ts";
import { Leftovers } from "./cluster/finalizers.ts";
import { Gateway, usesGateway } from "./cluster/gateway.ts";
import { join } from "./cluster/joining.ts";
import { preflight } from "./cluster/preflight.ts";
import { conditionOf, gone, healthy, ready, waitFor, type Check, type Workload } from "./cluster/readiness.ts";
import { sweepAfter } from "./cluster/sweeping.ts";
import {
  describe,
  inApplyOrder,
  isWebhookConfiguration,
  namespaceOf,
  PLATFORM,
  runsPods,
  type Rendered,
} from "./manifests/objects.ts";
import { PLATFORM_ROLES, platformPart, type Part } from "./manifests/platform.ts";
import type { PlatformRecord, ServiceRecord } from "./manifests/records.ts";
import { servicePart, type Blueprint, type ServicePart } from "./manifests/service.ts";
import { secretsOf } from "./provision/order.ts";
import { SERVICE_ROLES } from "./provision/sweep.ts";

const AT_ONCE = 8;

export interface DeployOptions {
  dryRun?: boolean;
  wait: boolean;
  timeoutMs: number;
  takePlatform?: boolean;
  releaseFinalizers?: boolean;
  report: (line: string) => void;
}

/** What is to be done for the platform, or for the service. */
interface Steps {
  differences: Difference[];
  /** Jobs that failed, or whose Secrets are missing. */
  reruns: Rendered[];
  obsolete: KubeObject[];
}

/**
 * Shows the difference, and then applies in the order of need: keys, NATS, the bridge, and the service. What is no
 * longer wanted goes last, once the new pods work. Wherever it is cut short, running it again finishes it.
 */
export async function deploy(cluster: Cluster, blueprint: Blueprint, options: DeployOptions): Promise<void> {
  const { service, settings } = blueprint;
  const services = await cluster.services();
  const before = services.find((record) => record.service === service);
  const joiner = { service, nats: settings.nats, takeOver: !!options.takePlatform };
  const stored = await cluster.record<PlatformRecord>(PLATFORM);
  const { applies, nats, note } = join(
    stored,
    joiner,
    services.map((record) => record.service),
  );
  const joined = { ...settings, nats };
  if (before && before.provider !== settings.name) {
    throw new Error(`${service} is deployed with the provider ${before.provider}; run "watchbill remove" first`);
  }
  if (note) options.report(note);
  const own = servicePart({ ...blueprint, settings: joined });
  // The packs' CRDs are the platform's in this: an older Watchbill must not take fields out of them.
  if (stored && semver.lt(packageVersion, stored.version)) own.objects = await withoutNewerCrds(cluster, own.objects);
  const platform = applies ? platformPart(service, joined) : undefined;
  await preflight(cluster, blueprint, [...(platform?.objects ?? []), ...own.objects]);
  const gateway = usesGateway(settings.name, settings) ? await Gateway.open(cluster, settings) : undefined;
  try {
    await carryOut(cluster, { platform, own, before, gateway }, options);
  } finally {
    gateway?.close();
  }
}

async function carryOut(
  cluster: Cluster,
  { platform, own, before, gateway }: { platform?: Part; own: ServicePart; before?: ServiceRecord; gateway?: Gateway },
  { dryRun, wait, timeoutMs, releaseFinalizers = false, report }: DeployOptions,
): Promise<void> {
  const { owner: service, record } = own;
  const below = platform && (await stepsFor(cluster, platform));
  const above = await stepsFor(cluster, own);
  const stack = await gateway?.change(service, own.stack);
  const leftovers = await Leftovers.find(cluster, service, before?.guards ?? [], record.guards);
  const lines = [...(below ? linesOf(below) : []), ...linesOf(above), ...(stack?.lines ?? [])];
  for (const line of lines.length > 0 ? lines : ["Nothing differs."]) report(line);
  if (dryRun) return void (await leftovers.settle(false, report));

  const deadline = Date.now() + timeoutMs;
  const until = async (what: string, checks: Check[], needed = wait): Promise<void> => {
    if (!needed || checks.length === 0) return;
    report(`Waiting for ${what}.`);
    await waitFor(checks, deadline);
  };
  /** Applies those of these kinds, and gives their checks. */
  async function apply({ differences, reruns }: Steps, isNow: (object: Rendered) => boolean): Promise<Check[]> {
    const now = differences.filter(({ object }) => isNow(object));
    for (const { object, lines: changes } of now) {
      if (reruns.includes(object)) await cluster.delete(object).then(() => waitFor([gone(cluster, object)], deadline));
      if (changes.length > 0 || reruns.includes(object)) await cluster.apply(object);
      if (object.kind === "CustomResourceDefinition") await untilServed(cluster.api, object.metadata.name);
    }
    return now.flatMap(({ object }) => ready(cluster, object));
  }

  await leftovers.remember();
  if (below) {
    await until("the platform's keys", await apply(below, (object) => !runsPods(object)));
    await until("NATS", await apply(below, ({ kind }) => kind === "StatefulSet"));
    await until("the bridge and the audit log", await apply(below, ({ kind }) => kind === "Deployment"));
  }
  // The gateway refuses a function whose Secrets do not exist.
  await until(`the keys of ${service}`, await apply(above, (object) => !runsPods(object)), wait || !!stack);
  const rollouts = await apply(above, runsPods);
  await stack?.apply();
  await until(`the pods of ${service}`, [...rollouts, ...(stack?.checks ?? [])]);
  await until("every loop to work", [
    healthy(cluster, namespaceOf(service), record.roles),
    ...(below ? [healthy(cluster, namespaceOf(PLATFORM), PLATFORM_ROLES)] : []),
  ]);

  const obsolete = [...above.obsolete, ...(below?.obsolete ?? [])];
  await cluster.deleteAll(obsolete.filter(isWebhookConfiguration));
  await stack?.prune();
  await cluster.deleteAll(obsolete.filter(runsPods));
  // Until their ServiceAccounts go, a deploy that is cut short finds these again.
  const retired = SERVICE_ROLES.filter((role) =>
    above.obsolete.some(({ kind, metadata }) => kind === "ServiceAccount" && metadata.name === role),
  );
  await sweepAfter(cluster, record, retired, deadline);
  await cluster.deleteAll(obsolete);
  await leftovers.settle(releaseFinalizers, report);
  await leftovers.remember();
  report(wait ? `${service} is running.` : `${service} is applied.`);
}

async function stepsFor(cluster: Cluster, { owner, objects, order }: Part): Promise<Steps> {
  const differences = await inChunks(inApplyOrder(objects), (object) => differenceOf(cluster, object), AT_ONCE);
  const secrets = secretsOf(order).map((metadata): Named => ({ ...SECRET, metadata }));
  const wanted = new Set([...objects, ...secrets].map(describe));
  const live = await cluster.ownedBy(owner);
  const present = new Set(live.map(describe));
  const lacksSecrets = secrets.some((secret) => !present.has(describe(secret)));
  const reruns: Rendered[] = [];
  for (const job of objects.filter(({ kind }) => kind === "Job")) {
    const stored = await cluster.get<Workload>(job);
    const ended = (type: string): boolean => conditionOf(stored, type)?.status === "True";
    if (ended("Failed") || (ended("Complete") && lacksSecrets)) reruns.push(job);
  }
  return { differences, reruns, obsolete: live.filter((object) => !wanted.has(describe(object))) };
}

function linesOf({ differences, reruns, obsolete }: Steps): string[] {
  return [
    ...differences.flatMap(({ lines }) => lines),
    ...reruns.map((job) => `~ ${describe(job)} runs again`),
    ...obsolete.map((object) => `- ${describe(object)}`),
  ];
}

async function withoutNewerCrds(cluster: Cluster, objects: Rendered[]): Promise<Rendered[]> {
  const isPacks = ({ kind, metadata }: Rendered): boolean =>
    kind === "CustomResourceDefinition" && metadata.name.endsWith(".watchbill.dev");
  const kept = await Promise.all(
    objects.map(async (object) => (isPacks(object) && (await cluster.get(object)) ? [] : object)),
  );
  return kept.flat();
}

import semver from "semver";
import type { KubeObject } from "../../shared/index.ts";
import { untilServed } from "../crds/install.ts";
import { inChunks } from "../loops/waiting.ts";
import { packageVersion } from "../project/own-package.ts";
import { SECRET, type Cluster, type Named } from "./cluster/cluster.ts";
import { withCrdsSettled } from "./cluster/crds.ts";
import { differenceOf, widened, type Difference } from "./cluster/difference.ts";
import { Leftovers } from "./cluster/finalizers.ts";
import { Gateway, usesGateway } from "./cluster/gateway.ts";
import { join } from "./cluster/joining.ts";
import { preflight } from "./cluster/preflight.ts";
import {
  conditionOf,
  gone,
  healthy,
  podsGone,
  ready,
  rolledOut,
  waitFor,
  type Check,
  type Workload,
} from "./cluster/readiness.ts";
import { rolesAmong, sweepAfter } from "./cluster/sweeping.ts";
import {
  describe,
  inApplyOrder,
  isWebhookConfiguration,
  namespaceOf,
  PLATFORM,
  runsPods,
  SERVICE_LABEL,
  typeOf,
  WORKLOAD_LABEL,
  type Rendered,
} from "./manifests/objects.ts";
import { BRIDGE, PLATFORM_ROLES, platformPart, type Part } from "./manifests/platform.ts";
import type { PlatformRecord, ServiceRecord } from "./manifests/records.ts";
import { servicePart, type Blueprint, type ServicePart } from "./manifests/service.ts";
import { secretsOf } from "./provision/order.ts";

const AT_ONCE = 8;

export interface DeployOptions {
  dryRun?: boolean;
  wait: boolean;
  timeoutMs: number;
  takePlatform?: boolean;
  dropFields?: boolean;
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
  if (options.releaseFinalizers && !options.wait) {
    throw new Error("--release-finalizers cannot go with --no-wait: the old pods would put them back");
  }
  const services = await cluster.services();
  const before = services.find((record) => record.service === service);
  const joiner = { service, settings, takeOver: !!options.takePlatform };
  const stored = await cluster.record<PlatformRecord>(PLATFORM);
  const {
    platform: chosen,
    nats,
    note,
  } = join(
    stored,
    joiner,
    services.map((record) => record.service),
  );
  const isOlder = !!stored && semver.lt(packageVersion, stored.version);
  if (isOlder && !(await cluster.get({ ...typeOf("Deployment"), metadata: BRIDGE }))) {
    throw new Error(
      `the platform's volumes were written by Watchbill ${stored.version}; deploy with that or a newer one`,
    );
  }
  if (before && before.provider !== settings.name) {
    throw new Error(`${service} is deployed with the provider ${before.provider}; run "watchbill remove" first`);
  }
  if (note) options.report(note);
  const own = servicePart({ ...blueprint, settings: { ...settings, nats } });
  own.objects = await withCrdsSettled(cluster, own, isOlder, options.dropFields);
  const platform = chosen && platformPart(chosen.keeper, chosen.settings, service);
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
    for (const difference of now) {
      const { object, lines: changes } = difference;
      if (reruns.includes(object)) await cluster.delete(object).then(() => waitFor([gone(cluster, object)], deadline));
      if (changes.length > 0 || reruns.includes(object)) await cluster.apply(widened(difference));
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
  await until(`the pods of ${service}`, [...rollouts, ...own.stack.map((fn) => rolledOut(cluster, fn))]);
  await until("every loop to work", [
    healthy(cluster, namespaceOf(service), record.roles),
    ...(below ? [healthy(cluster, namespaceOf(PLATFORM), PLATFORM_ROLES)] : []),
  ]);

  const obsolete = [...above.obsolete, ...(below?.obsolete ?? [])];
  if (!wait) {
    return report(`${service} is applied. What is no longer wanted stays, rights included, until a deploy that waits.`);
  }
  await cluster.deleteAll(obsolete.filter(isWebhookConfiguration));
  await stack?.prune();
  const stopping = obsolete.filter(runsPods);
  await cluster.deleteAll(stopping);
  // They need their rights in order to finish their runs.
  await until(
    "the old pods to stop",
    stopping.map(({ metadata }) => podsGone(cluster, `${SERVICE_LABEL}=${service},${WORKLOAD_LABEL}=${metadata.name}`)),
  );
  for (const difference of [...above.differences, ...(below?.differences ?? [])]) {
    if (difference.lines.length > 0 && widened(difference) !== difference.object)
      await cluster.apply(difference.object);
  }
  await sweepAfter(cluster, record, rolesAmong(above.obsolete), deadline);
  await cluster.deleteAll(obsolete);
  await leftovers.settle(releaseFinalizers, report);
  await leftovers.remember();
  report(`${service} is running.`);
}

async function stepsFor(cluster: Cluster, { owner, objects, order }: Part): Promise<Steps> {
  const differences = await inChunks(inApplyOrder(objects), (object) => differenceOf(cluster, object), AT_ONCE);
  const secrets = secretsOf(order).map((metadata): Named => ({ ...SECRET, metadata }));
  const wanted = new Set([...objects, ...secrets].map(describe));
  const live = await cluster.ownedBy(owner);
  const present = new Set(live.map(describe));
  // The user may have made some.
  const unlabelled = secrets.filter((secret) => !present.has(describe(secret)));
  const lacksSecrets = (await inChunks(unlabelled, (secret) => cluster.get(secret), AT_ONCE)).includes(undefined);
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

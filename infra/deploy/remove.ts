import type { KubeObject } from "../../shared/index.ts";
import { authoritySecret } from "../webhook/configuration.ts";
import { PLATFORM_NAMESPACE } from "../webhook/entries.ts";
import { SECRET, type Cluster } from "./cluster/cluster.ts";
import { deletableCrds, leaveReadable, reportUnconverted } from "./cluster/crds.ts";
import { Leftovers } from "./cluster/finalizers.ts";
import { Gateway, usesGateway } from "./cluster/gateway.ts";
import { gone, podsGone, waitFor } from "./cluster/readiness.ts";
import { rolesAmong, sweepAfter } from "./cluster/sweeping.ts";
import {
  describe,
  isWebhookConfiguration,
  namespaceOf,
  ownerLabels,
  PLATFORM,
  runsPods,
  SERVICE_LABEL,
  WORKLOAD_LABEL,
} from "./manifests/objects.ts";
import { RECORD_LABEL, type PlatformRecord, type ServiceRecord } from "./manifests/records.ts";
import { NATS_SECRETS } from "./provision/order.ts";

export interface RemoveOptions {
  dryRun?: boolean;
  timeoutMs: number;
  releaseFinalizers?: boolean;
  /** Leave the service's queues and timers in NATS, as one must if NATS is beyond repair. */
  keepQueues?: boolean;
  deleteCrds?: boolean;
  platform?: boolean;
  deleteHistory?: boolean;
  report: (line: string) => void;
}

const isRecord = ({ metadata }: KubeObject): boolean => !!metadata.labels?.[RECORD_LABEL];
const isNamespace = ({ kind }: KubeObject): boolean => kind === "Namespace";

/** Takes a service away, and the platform if asked. It reads what to take from the cluster, and can be run again. */
export async function remove(cluster: Cluster, service: string, options: RemoveOptions): Promise<void> {
  const { report } = options;
  const services = await cluster.services();
  const record = services.find((each) => each.service === service);
  const others = services.filter((each) => each !== record);
  if (options.deleteHistory && !options.platform) throw new Error("--delete-history needs --platform");
  if (options.platform && others.length > 0) {
    throw new Error(
      `the platform is still used by ${others.map((each) => each.service).join(", ")}; remove those first`,
    );
  }
  const deadline = Date.now() + options.timeoutMs;
  await removeService(cluster, service, { record, others, deadline }, options);
  if (options.platform) await removePlatform(cluster, deadline, options);
  else if (record && others.length === 0) report("No service is left. The platform stays, unless you add --platform.");
}

async function removeService(
  cluster: Cluster,
  service: string,
  { record, others, deadline }: { record?: ServiceRecord; others: ServiceRecord[]; deadline: number },
  { dryRun, releaseFinalizers = false, keepQueues, deleteCrds, report }: RemoveOptions,
): Promise<void> {
  const objects = await cluster.ownedBy(service);
  const crds = deleteCrds ? await deletableCrds(cluster, record?.crds ?? [], others, report) : [];
  const staying = (record?.crds ?? []).filter((name) => !crds.some(({ metadata }) => metadata.name === name));
  await reportUnconverted(cluster, service, staying, report);
  const leftovers = await Leftovers.find(cluster, service, record?.guards ?? [], []);
  const metadata = { namespace: namespaceOf(service), name: authoritySecret(service) };
  const authority = record && (await cluster.get({ ...SECRET, metadata }));
  const going = [...objects.filter((object) => !isNamespace(object)), ...(authority ? [authority] : [])];
  if (objects.length === 0) report(`${service} is not deployed.`);
  for (const object of [...going, ...crds]) report(`- ${describe(object)}`);
  // Deleting it would delete all in it, and no list can show that nothing of the user's is there or on its way.
  const namespace = objects.find(isNamespace);
  if (namespace) report(`The namespace ${namespace.metadata.name} stays, with anything of yours in it.`);
  if (dryRun) return void (await leftovers.settle(false, report));

  // Once their pods are gone, these would refuse every write that they intercept.
  await cluster.deleteAll(objects.filter(isWebhookConfiguration));
  await leaveReadable(cluster, service, record?.crds ?? [], report);
  await leftovers.remember();
  await cluster.deleteAll(objects.filter((object) => runsPods(object) || object.kind.endsWith("Job")));
  if (record && usesGateway(record.provider, record)) {
    const gateway = await Gateway.open(cluster, record);
    await gateway
      .change(service, [])
      .then(async (change) => {
        change.lines.forEach(report);
        await change.prune();
      })
      .finally(gateway.close);
  }
  // They need their rights in order to finish their runs, and could put a released finalizer back.
  await waitFor([podsGone(cluster, `${SERVICE_LABEL}=${service}`)], deadline);
  const mayHaveRun =
    record?.nats?.url || objects.some(({ kind, metadata }) => kind === "Secret" && metadata.name === "nats-sweeper");
  if (record && mayHaveRun && !keepQueues) {
    await sweepAfter(cluster, record, rolesAmong(objects), deadline).catch((cause: Error) => {
      throw new Error(`${cause.message}\nIts queues could not be cleared from NATS; --keep-queues skips that.`, {
        cause,
      });
    });
  }
  await leftovers.settle(releaseFinalizers, report);
  await leftovers.remember();
  // The service's label would let its pods through to NATS.
  if (namespace) await cluster.unlabel(namespace, [SERVICE_LABEL, ...Object.keys(ownerLabels(service))]);
  await cluster.deleteAll([...going.filter(isRecord), ...crds, ...going.filter((object) => !isRecord(object))]);
}

const CLAIM = { apiVersion: "v1", kind: "PersistentVolumeClaim" };

/** The namespace always stays: packs and users keep their own Secrets in it. */
async function removePlatform(
  cluster: Cluster,
  deadline: number,
  { dryRun, deleteHistory, report }: RemoveOptions,
): Promise<void> {
  const stored = await cluster.record<PlatformRecord>(PLATFORM);
  // Streams belong to the account in this Secret, and the record says what NATS they were made for.
  const isHistory = (object: KubeObject): boolean =>
    (object.kind === "Secret" && object.metadata.name === NATS_SECRETS.root) ||
    (isRecord(object) && !stored?.settings.nats?.url);
  const volumes = await cluster.list(CLAIM, { namespace: PLATFORM_NAMESPACE, labels: `${WORKLOAD_LABEL}=nats` });
  const objects = (await cluster.ownedBy(PLATFORM)).filter((object) => !isNamespace(object));
  const going = deleteHistory ? [...volumes, ...objects] : objects.filter((object) => !isHistory(object));
  for (const object of going) report(`- ${describe(object)}`);
  if (!deleteHistory && objects.some(isHistory)) {
    report("The audit log stays on NATS's volumes, for the next deploy to pick up. --delete-history deletes it.");
  }
  if (dryRun) return;
  // The audit log stops before NATS does.
  await cluster.deleteAll(going.filter(({ kind }) => kind === "Deployment" || kind.endsWith("Job")));
  await waitFor([podsGone(cluster, `${SERVICE_LABEL}=${PLATFORM},${WORKLOAD_LABEL}!=nats`)], deadline);
  await cluster.deleteAll(going.filter((object) => !isHistory(object)));
  await waitFor([podsGone(cluster, `${SERVICE_LABEL}=${PLATFORM}`)], deadline);
  if (!deleteHistory) return;
  await waitFor(
    volumes.map((volume) => gone(cluster, volume)),
    deadline,
  );
  await cluster.deleteAll(going.filter(isHistory));
}

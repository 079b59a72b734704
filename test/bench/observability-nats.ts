import pLimit from "p-limit";
import { NatsCluster } from "../../functions/observability/nats.ts";
import { collectionPath, discover, listPages } from "../../infra/kube/resources.ts";
import { watchEvents } from "../../infra/kube/watch.ts";
import { Secret, Service, StatefulSet, type KubeObject } from "../../shared/index.ts";
import type { Kube } from "../support/kube.ts";

const AT_A_TIME = 32;
const MODEL = "bench-0";

/** What the function wrote for one NatsCluster: its children as JSON, and its status. */
export interface Writes {
  owner: string;
  children: { collection: string; name: string; body: string }[];
  status: string;
}

/** Of a stored value, the part that a field set names: what was sent, without the server's defaults. */
function sent(value: any, fields: Record<string, any>): unknown {
  const members = Object.keys(fields).filter((member) => member !== ".");
  if (members.length === 0) return value;
  if (!Array.isArray(value)) {
    return Object.fromEntries(members.map((member) => [member.slice(2), sent(value[member.slice(2)], fields[member])]));
  }
  return value.map((item) => {
    const identifies = (member: string) =>
      Object.entries(JSON.parse(member.slice(2))).every(([key, id]) => item[key] === id);
    return sent(item, fields[members.find(identifies)!]);
  });
}

export async function writesOfOne(kube: Kube): Promise<Writes> {
  const { metadata, status } = (await kube.get(NatsCluster, MODEL))!;
  const children: Writes["children"] = [];
  for (const kind of [Secret, Service, StatefulSet]) {
    const collection = collectionPath(await discover(kube.api, kind), "default");
    for (const child of await kube.list<KubeObject>(kind, "default")) {
      const { name, ownerReferences, managedFields } = child.metadata;
      if (ownerReferences?.[0]?.uid !== metadata.uid) continue;
      const fields = sent(child, managedFields![0]!.fieldsV1!) as KubeObject;
      const body = { ...fields, apiVersion: kind.apiVersion, kind: kind.kind, metadata: { ...fields.metadata, name } };
      children.push({ collection, name, body: JSON.stringify(body) });
    }
  }
  return { owner: metadata.uid, children, status: JSON.stringify({ status }) };
}

/** Gives NatsClusters a second, from the first create until a watch has seen all Ready. With `writes`, it makes those itself. */
export async function createNatsClusters(kube: Kube, count: number, writes?: Writes) {
  const resource = await discover(kube.api, NatsCluster);
  let { resourceVersion } = (await listPages(kube.api, resource, {}).next()).value as { resourceVersion: string };
  const signal = AbortSignal.timeout(120_000);

  async function untilReady() {
    for (const ready = new Set<string>(); ; signal.throwIfAborted()) {
      for await (const events of watchEvents(kube.api, resource, { resourceVersion, silenceMs: 120_000, signal })) {
        for (const { metadata, status } of events.map(({ object }) => object as NatsCluster)) {
          resourceVersion = metadata.resourceVersion;
          if (status?.state === "Ready") ready.add(metadata.name);
        }
        if (ready.size === count) return;
      }
    }
  }

  async function createOne(name: string) {
    const { metadata } = await kube.create(NatsCluster, name, { spec: {} });
    if (!writes) return;
    const patch = (path: string, body: string, contentType: string) =>
      kube.api.text({
        method: "PATCH",
        path: path.replace(MODEL, name),
        query: { fieldManager: "bare" },
        body: body.replaceAll(MODEL, name).replaceAll(writes.owner, metadata.uid),
        contentType,
      });
    await Promise.all(
      writes.children.map((child) =>
        patch(`${child.collection}/${child.name}`, child.body, "application/apply-patch+yaml"),
      ),
    );
    await patch(
      `${collectionPath(resource, "default")}/${MODEL}/status`,
      writes.status,
      "application/merge-patch+json",
    );
  }

  const started = performance.now();
  const names = Array.from({ length: count }, (_, index) => `bench-${index}`);
  await Promise.all([untilReady(), pLimit(AT_A_TIME).map(names, createOne)]);
  return (1000 * count) / (performance.now() - started);
}

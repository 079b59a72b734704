import { messageOf } from "../../../shared/index.ts";
import { conversionUrlOf, isConvertedByUs, keepingAddress } from "../../crds/address.ts";
import { refuseDroppedFields } from "../../crds/dropped-fields.ts";
import { rewriteObjects, type LiveCrd } from "../../crds/stored-objects.ts";
import { namespaceOf, typeOf, type Rendered } from "../manifests/objects.ts";
import type { ServiceRecord } from "../manifests/records.ts";
import type { Cluster, Named } from "./cluster.ts";

const CREATOR_ANNOTATION = "watchbill.dev/created-by";

/**
 * Marks the CRDs that this deploy creates, and keeps the mark on those that an earlier one did. The packs' CRDs are left
 * out if the platform is newer, since an older Watchbill would take fields out of them.
 */
export async function withCrdsSettled(
  cluster: Cluster,
  { owner, objects }: { owner: string; objects: Rendered[] },
  isOlder: boolean,
  dropFields = false,
): Promise<Rendered[]> {
  async function settled(object: Rendered): Promise<Rendered[]> {
    if (object.kind !== "CustomResourceDefinition") return [object];
    const { metadata } = object;
    const live = await cluster.get(object);
    if (live && isOlder && metadata.name.endsWith(".watchbill.dev")) return [];
    if (!dropFields) await refuseDroppedFields(cluster.api, object, live);
    const creator = live ? live.metadata.annotations?.[CREATOR_ANNOTATION] : owner;
    const annotations = { ...metadata.annotations, ...(creator && { [CREATOR_ANNOTATION]: creator }) };
    return [{ ...keepingAddress(object, live), metadata: { ...metadata, annotations } }];
  }
  return (await Promise.all(objects.map(settled))).flat();
}

/** Says which of these CRDs will be left with nobody to convert their objects. */
export async function reportUnconverted(
  cluster: Cluster,
  service: string,
  names: string[],
  report: (line: string) => void,
): Promise<void> {
  for (const { metadata } of await convertedBy(cluster, service, names)) {
    report(`${service} converts ${metadata.name}: until a service does so again, only its stored version can be used.`);
  }
}

/**
 * Call it while the service's webhook still runs. An object left in an earlier stored version would keep its whole kind
 * from being listed, and so its finalizers from being released and its CRD from being deleted.
 */
export async function leaveReadable(
  cluster: Cluster,
  service: string,
  names: string[],
  report: (line: string) => void,
): Promise<void> {
  for (const crd of await convertedBy(cluster, service, names)) {
    // A service whose webhook is broken must still be removable.
    await rewriteObjects(cluster.api, crd).catch((error: unknown) => {
      report(`Not all of ${crd.metadata.name} could be moved to its stored version: ${messageOf(error)}`);
      report("That kind may be impossible to list or delete until a service converts it again.");
    });
  }
}

async function convertedBy(cluster: Cluster, service: string, names: string[]): Promise<LiveCrd[]> {
  const crds = await Promise.all(
    names.map((name) => cluster.get<LiveCrd>({ ...typeOf("CustomResourceDefinition"), metadata: { name } })),
  );
  return crds.flatMap((crd) =>
    crd && isConvertedByUs(crd) && conversionUrlOf(crd)?.includes(`.${namespaceOf(service)}.svc:`) ? [crd] : [],
  );
}

/** Those of a service's CRDs that a deploy created, and that no other service needs. It reports why the rest stay. */
export async function deletableCrds(
  cluster: Cluster,
  names: string[],
  others: ServiceRecord[],
  report: (line: string) => void,
): Promise<Named[]> {
  const deletable: Named[] = [];
  for (const name of names) {
    const crd = { ...typeOf("CustomResourceDefinition"), metadata: { name } };
    const live = await cluster.get<{ spec: { group: string; names: { kind: string; plural: string } } }>(crd);
    if (!live) continue;
    const { group, names: called } = live.spec;
    const spellings = [called.plural, called.kind, "*"].flatMap((each) => [`${each}.${group}`, `${each}.*`]);
    const user = others.find(({ crds, uses }) => [...crds, ...uses].some((used) => spellings.includes(used)));
    const isOurs = !!live.metadata.annotations?.[CREATOR_ANNOTATION];
    if (!isOurs) report(`The CRD ${name} stays: "watchbill deploy" did not create it.`);
    else if (user) report(`The CRD ${name} stays: the service ${user.service} uses it.`);
    else deletable.push(crd);
  }
  return deletable;
}

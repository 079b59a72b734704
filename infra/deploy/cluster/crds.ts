import { conversionUrlOf, isConvertedByUs, keepingAddress } from "../../crds/address.ts";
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
): Promise<Rendered[]> {
  async function settled(object: Rendered): Promise<Rendered[]> {
    if (object.kind !== "CustomResourceDefinition") return [object];
    const { metadata } = object;
    const live = await cluster.get(object);
    if (live && isOlder && metadata.name.endsWith(".watchbill.dev")) return [];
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
  for (const name of names) {
    const live = await cluster.get({ ...typeOf("CustomResourceDefinition"), metadata: { name } });
    if (!live || !isConvertedByUs(live) || !conversionUrlOf(live)?.includes(`.${namespaceOf(service)}.svc:`)) continue;
    report(`${service} converts ${name}: until a service does so again, only its stored version can be used.`);
  }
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

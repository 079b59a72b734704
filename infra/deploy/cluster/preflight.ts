import { formatKind } from "../../../shared/index.ts";
import type { Resource } from "../../kube/resources.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import { describe, typeOf, type Rendered } from "../manifests/objects.ts";
import type { Blueprint } from "../manifests/service.ts";
import { distinct } from "../rights/grants.ts";
import { unlessUnserved, type Cluster, type Type } from "./cluster.ts";

/** Throws, before anything is written, for all that would stop a deploy half way or leave it with the wrong rights. */
export async function preflight(cluster: Cluster, { settings }: Blueprint, objects: Rendered[]): Promise<void> {
  const served = (type: Type): Promise<Resource | undefined> => cluster.inquirer.resource(type).catch(unlessUnserved);
  const problems: string[] = [];
  for (const [name, type] of new Map(objects.map((object) => [formatKind(object), object]))) {
    if (!(await served(type))) problems.push(`this cluster does not serve ${name}; install what provides it first`);
  }
  const made = objects.flatMap(({ kind, metadata }) => (kind === "Namespace" ? metadata.name : []));
  for (const name of distinct(objects.flatMap(({ metadata }) => metadata.namespace ?? []))) {
    const namespace = { ...typeOf("Namespace"), metadata: { name } };
    if (made.includes(name) || name === PLATFORM_NAMESPACE || (await cluster.get(namespace))) continue;
    problems.push(`${describe(namespace)} does not exist, and the service needs rights in it; create it first`);
  }
  for (const stated of settings.kinds ?? []) {
    const found = await served(stated);
    const scope = found?.namespaced ? "Namespaced" : "Cluster";
    if (!found || (found.plural === stated.plural && scope === stated.scope)) continue;
    problems.push(
      `provider.kinds is wrong about ${formatKind(stated)}: its plural is ${found.plural}, and its scope ${scope}`,
    );
  }
  if (problems.length > 0) throw new Error(problems.join("\n"));
}

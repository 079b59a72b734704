import type { KubeObject } from "../../shared/index.ts";
import type { Cluster } from "../deploy/cluster/cluster.ts";
import { object, typeOf } from "../deploy/manifests/objects.ts";
import { allows, distinct, rulesByNamespace, type Grant, type Rule } from "../deploy/rights/grants.ts";
import type { ApiClient } from "../kube/client.ts";
import { pause } from "../loops/waiting.ts";
import type { Identity } from "./identities.ts";

const LABEL = "watchbill.dev/dev";
const RBAC = "rbac.authorization.k8s.io";
const IN_FORCE_WITHIN_MS = 10_000;

/** Creates the roles that these identities lack, waits until they are in force, and deletes all others but `kept`. */
export async function alignRoles(cluster: Cluster, identities: Identity[], kept: readonly string[]): Promise<void> {
  const kinds = ["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"] as const;
  const lists = kinds.map((kind) => cluster.list(typeOf(kind), { labels: LABEL, metadataOnly: true }));
  const present = (await Promise.all(lists)).flat();
  const at = (name: string, namespace: string): KubeObject[] =>
    present.filter(({ metadata }) => metadata.name === name && (metadata.namespace ?? "") === namespace);
  const lacking = identities.flatMap((identity) =>
    rulesByNamespace(identity.grants)
      .filter(([namespace]) => at(identity.role, namespace).length < 2)
      .map(([namespace, rules]) => ({ identity, namespace, rules })),
  );
  // `deploy` asks for these to be made first, but a new local cluster has none.
  for (const name of distinct(lacking.flatMap(({ namespace }) => namespace || []))) {
    const namespace = object("Namespace", { name });
    if (!(await cluster.get(namespace))) await cluster.apply(namespace);
  }
  const wanted = new Set([...kept, ...identities.map(({ role }) => role)]);
  await Promise.all([
    ...lacking.map(({ identity, namespace, rules }) => grant(cluster, identity, namespace, rules)),
    ...present.filter(({ metadata }) => !wanted.has(metadata.name)).map((each) => cluster.delete(each)),
  ]);
}

/** Gives an identity its rules in a namespace, or with `""` everywhere, and waits until they are in force. */
export async function grant(cluster: Cluster, identity: Identity, namespace: string, rules: Rule[]): Promise<void> {
  const { role: name, grants } = identity;
  const kind = namespace ? "Role" : "ClusterRole";
  const metadata = { name, namespace: namespace || undefined, labels: { [LABEL]: "" } };
  const subjects = [{ apiGroup: RBAC, kind: "Group", name }];
  await cluster.apply(object(kind, metadata, { rules }));
  await cluster.apply(object(`${kind}Binding`, metadata, { roleRef: { apiGroup: RBAC, kind, name }, subjects }));

  // The authorizer reads from a cache. A right that no other of its roles gives shows how far that has got.
  const everywhere = grants.filter((each) => namespace && !each.namespace);
  const sample = grants.find((each) => each.namespace === metadata.namespace && !allows(everywhere, each));
  for (
    const end = Date.now() + IN_FORCE_WITHIN_MS;
    sample && !(await may(cluster.api, { groups: [name] }, sample));
    await pause(5)
  ) {
    if (Date.now() > end) throw new Error(`the ${kind} ${name} has not come into force; see the API server's log`);
  }
}

/** Asks the API server. */
export async function may(api: ApiClient, who: { user?: string; groups: string[] }, wanted: Grant): Promise<boolean> {
  const [resource, subresource] = wanted.resource.split("/");
  const { status } = await api.json<{ status: { allowed: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/subjectaccessreviews",
    body: JSON.stringify({
      spec: { user: who.user, groups: who.groups, resourceAttributes: { ...wanted, resource, subresource } },
    }),
  });
  return status.allowed;
}

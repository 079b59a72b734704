import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { readBlueprint } from "../../infra/deploy/blueprint.ts";
import { rulesByNamespace } from "../../infra/deploy/rights/grants.ts";
import { ClusterRole, ClusterRoleBinding } from "../../shared/index.ts";
import type { TestCluster } from "../support/cluster.ts";
import type { Kube } from "../support/kube.ts";

const USER = "derived";

export const blueprintOf = (config: string) => readBlueprint({ config, provider: "kubernetes", image: "opni:test" });

/** A kubeconfig with no rights but those that `render` derives for the project: all roles' together, for one process. */
export async function withDerivedRights(cluster: TestCluster, kube: Kube, config: string) {
  const { members } = await blueprintOf(config);
  const grants = members.flatMap(({ rights: { own, caller, bridge } }) => [...own, ...caller, ...bridge]);
  await kube.create(ClusterRole, USER, { rules: new Map(rulesByNamespace(grants)).get("") });
  await kube.create(ClusterRoleBinding, USER, {
    roleRef: { kind: "ClusterRole", name: USER },
    subjects: [{ kind: "User", name: USER }],
  });
  const kubeconfig = parse(await readFile(cluster.kubeconfig, "utf8"));
  for (const { user } of kubeconfig.users) user.as = USER;
  const path = join(cluster.directory, "derived.kubeconfig");
  await writeFile(path, JSON.stringify(kubeconfig));
  return path;
}

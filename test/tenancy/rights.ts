import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import { discover } from "../../infra/kube/resources.ts";
import { loadService } from "../../infra/project/load.ts";
import { readProject } from "../../infra/project/project.ts";
import { ClusterRole, ClusterRoleBinding, parseApiVersion, ServiceAccount, type Kind } from "../../shared/index.ts";
import type { TestCluster } from "../support/cluster.ts";
import type { Kube } from "../support/kube.ts";

const READ = ["get", "list", "watch"];
const WRITE = [...READ, "create", "patch", "delete"];

/** A kubeconfig with only the rights that the pack's functions declare, and those of the runtime around them. */
export async function declaredRights(cluster: TestCluster, kube: Kube, config: string) {
  const { functions, admission } = await loadService(await readProject(config));
  async function rule(kind: Kind, verbs: string[], subresource = "") {
    const { plural } = await discover(kube.api, kind).catch(() => ({ plural: "*" }));
    return { apiGroups: [parseApiVersion(kind.apiVersion)!.group], resources: [plural + subresource], verbs };
  }
  const rules = await Promise.all([
    ...functions.flatMap(({ definition: fn }) => [
      ...(fn.for ? [rule(fn.for, WRITE), rule(fn.for, ["patch"], "/status")] : []),
      ...[...fn.owns, ...fn.writes].map(({ kind }) => rule(kind, WRITE)),
      ...[...fn.reads, ...fn.watches, ...fn.indexes].map(({ kind }) => rule(kind, READ)),
    ]),
    ...admission.flatMap(({ definition }) => definition.reads.map((kind) => rule(kind, READ))),
    ...[...functions, ...admission].flatMap(({ definition }) => definition.permissions ?? []),
    { apiGroups: ["authorization.k8s.io"], resources: ["subjectaccessreviews"], verbs: ["create"] },
    { apiGroups: [""], resources: ["events"], verbs: ["get", "create"] },
    { apiGroups: ["admissionregistration.k8s.io"], resources: ["*"], verbs: WRITE },
    { nonResourceURLs: ["/metrics/slis"], verbs: ["get"] },
  ]);
  const subjects = [{ kind: "ServiceAccount", namespace: "default", name: "pack" }];
  await kube.create(ServiceAccount, "pack");
  await kube.create(ClusterRole, "pack", { rules });
  await kube.create(ClusterRoleBinding, "pack", { roleRef: { kind: "ClusterRole", name: "pack" }, subjects });
  const path = "/api/v1/namespaces/default/serviceaccounts/pack/token";
  const { status } = await kube.api.json<any>({ method: "POST", path, body: '{"spec":{}}' });

  const kubeconfig = parse(await readFile(cluster.kubeconfig, "utf8"));
  kubeconfig.users[0].user = { token: status.token };
  const file = join(cluster.directory, "pack-kubeconfig");
  await writeFile(file, stringify(kubeconfig));
  return file;
}

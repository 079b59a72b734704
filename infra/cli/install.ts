import { isApiError } from "../../shared/index.ts";
import type { ApiClient } from "../kube/client.ts";
import { openApi } from "../kube/open.ts";
import { objectPath, type Resource } from "../kube/resources.ts";
import { pause } from "../loops/waiting.ts";
import { readManifests, type Manifest } from "../project/manifests.ts";
import { readProject, type Project } from "../project/project.ts";

const ESTABLISHED_WITHIN_MS = 30_000;
const CRDS: Resource = {
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  namespaced: false,
  hasStatus: true,
};

interface Crd {
  status?: { conditions?: { type: string; status: string; message?: string }[] | null };
}

export async function install({ config }: { config: string }): Promise<void> {
  const names = await installCrds(await readProject(config), process.env.KUBECONFIG);
  for (const name of names) console.log(`customresourcedefinition.apiextensions.k8s.io/${name} applied`);
  if (names.length === 0)
    console.error('No CRDs found. Put them in a "crds" folder beside serverless.yml or a handler.');
}

/** Applies a project's CRDs, waits until they are served, and gives their names. */
export async function installCrds(project: Project, kubeconfig: string | undefined): Promise<string[]> {
  const manifests = await readManifests(project);
  const api = await openApi(kubeconfig);
  try {
    await Promise.all(manifests.map((manifest) => installOne(api, manifest)));
  } finally {
    await api.close();
  }
  return manifests.map(({ object }) => object.metadata.name);
}

async function installOne(api: ApiClient, { file, object }: Manifest): Promise<void> {
  const path = objectPath(CRDS, object.metadata);
  await api
    .text({
      method: "PATCH",
      path,
      query: { fieldManager: "watchbill", force: "true" },
      contentType: "application/apply-patch+yaml",
      body: JSON.stringify(object),
    })
    .catch((error: unknown) => {
      throw isApiError(error, 400, 422, 500) ? new Error(`${file}: ${error.message}`, { cause: error }) : error;
    });
  await untilServed(api, object.metadata.name).catch((cause: Error) => {
    throw new Error(`${file}: ${cause.message}`, { cause });
  });
}

export async function untilServed(api: ApiClient, name: string): Promise<void> {
  for (const started = Date.now(); ; await pause(50)) {
    const conditions = (await api.json<Crd>({ path: objectPath(CRDS, { name }) })).status?.conditions ?? [];
    if (conditions.some(({ type, status }) => type === "Established" && status === "True")) return;
    const clash = conditions.find(({ type, status }) => type === "NamesAccepted" && status === "False");
    if (clash || Date.now() - started > ESTABLISHED_WITHIN_MS) {
      throw new Error(`${name} is not served: ${clash?.message ?? "timed out"}`);
    }
  }
}

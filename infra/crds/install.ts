import { isApiError } from "../../shared/index.ts";
import type { ApiClient } from "../kube/client.ts";
import { openApi } from "../kube/open.ts";
import { getObject, objectPath } from "../kube/resources.ts";
import { pause } from "../loops/waiting.ts";
import { readManifests, type Manifest } from "../project/manifests.ts";
import type { Project } from "../project/project.ts";
import type { Service } from "../project/service.ts";
import { keepingAddress, type Convertible } from "./address.ts";
import { refuseDroppedFields } from "./dropped-fields.ts";
import { CRDS } from "./resource.ts";

const ESTABLISHED_WITHIN_MS = 30_000;
const MOST_ATTEMPTS = 5;

interface Crd {
  status?: { conditions?: { type: string; status: string; message?: string }[] | null };
}

/** Applies a project's CRDs, waits until they are served, and gives their names. It loads the service unless given it. */
export async function installCrds(
  project: Project,
  kubeconfig: string | undefined,
  service?: Service,
  { dropFields = false } = {},
): Promise<string[]> {
  service ??= await (await import("../project/load.ts")).loadService(project);
  const manifests = await readManifests(project, service);
  const api = await openApi(kubeconfig);
  try {
    for (const { object } of dropFields ? [] : manifests) {
      await refuseDroppedFields(api, object, await getObject(api, CRDS, object.metadata));
    }
    await Promise.all(manifests.map((manifest) => installOne(api, manifest)));
  } finally {
    await api.close();
  }
  return manifests.map(({ object }) => object.metadata.name);
}

async function installOne(api: ApiClient, { file, object }: Manifest): Promise<void> {
  await apply(api, object).catch((error: unknown) => {
    throw isApiError(error, 400, 422, 500) ? new Error(`${file}: ${error.message}`, { cause: error }) : error;
  });
  await untilServed(api, object.metadata.name).catch((cause: Error) => {
    throw new Error(`${file}: ${cause.message}`, { cause });
  });
}

async function apply(api: ApiClient, object: Manifest["object"], attempt = 1): Promise<void> {
  const live = await getObject(api, CRDS, object.metadata);
  const kept = keepingAddress<Convertible>(object, live);
  // A webhook may be changing the address at this moment.
  const resourceVersion = kept.spec?.conversion && live?.metadata.resourceVersion;
  try {
    await api.text({
      method: "PATCH",
      path: objectPath(CRDS, object.metadata),
      query: { fieldManager: "watchbill", force: "true" },
      contentType: "application/apply-patch+yaml",
      body: JSON.stringify({ ...kept, metadata: { ...kept.metadata, resourceVersion } }),
    });
  } catch (error) {
    if (!isApiError(error, 409) || attempt === MOST_ATTEMPTS) throw error;
    await apply(api, object, attempt + 1);
  }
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

import type { Key, KubeObject } from "../../shared/index.ts";
import type { ApiClient } from "./client.ts";
import { getObject, objectPath, type Resource } from "./resources.ts";

export const SECRETS: Resource = {
  apiVersion: "v1",
  kind: "Secret",
  plural: "secrets",
  namespaced: true,
  hasStatus: false,
};

/** A Secret's values as text, or undefined if it does not exist. */
export async function readSecret(
  api: ApiClient,
  key: Key,
): Promise<{ object: KubeObject; values: Record<string, string> } | undefined> {
  const object: (KubeObject & { data?: Record<string, string> }) | undefined = await getObject(api, SECRETS, key);
  const decoded = Object.entries(object?.data ?? {}).map(
    ([name, base64]) => [name, Buffer.from(base64, "base64").toString()] as const,
  );
  return object && { object, values: Object.fromEntries(decoded) };
}

/**
 * Replaces the version that was read, or creates the Secret if there was none; anything else is a conflict. It is an
 * apply because RBAC can limit that to one name, which it cannot do for a plain create.
 */
export async function putSecret(
  api: ApiClient,
  key: Key,
  body: { data?: Record<string, string>; type?: string; metadata?: object },
  over: KubeObject | undefined,
  signal?: AbortSignal,
): Promise<void> {
  // No object has version 1.
  const metadata = { ...body.metadata, ...key, resourceVersion: over?.metadata.resourceVersion ?? "1" };
  await api.text({
    method: "PATCH",
    path: objectPath(SECRETS, key),
    query: { fieldManager: "watchbill", force: "true" },
    contentType: "application/apply-patch+yaml",
    body: JSON.stringify({ apiVersion: "v1", kind: "Secret", ...body, metadata }),
    signal,
  });
}

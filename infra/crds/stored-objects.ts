import { isApiError, type KubeObject } from "../../shared/index.ts";
import type { ApiClient } from "../kube/client.ts";
import { listPages, objectPath, type Resource } from "../kube/resources.ts";
import { inChunks } from "../loops/waiting.ts";
import type { OpenApi } from "./open-api.ts";

const AT_ONCE = 16;

export interface ServedVersion {
  name: string;
  served?: boolean;
  storage?: boolean;
  schema?: { openAPIV3Schema?: OpenApi };
}

/** A CRD as the API server has it. */
export interface LiveCrd {
  metadata: { name: string };
  spec: { group: string; scope: string; names: { kind: string; plural: string }; versions: ServedVersion[] };
  /** Every version that was ever the stored one, unless someone has taken it out. */
  status?: { storedVersions?: string[] | null };
}

export function resourceOf({ spec: { group, scope, names } }: LiveCrd, version: string): Resource {
  const { kind, plural } = names;
  return { apiVersion: `${group}/${version}`, kind, plural, namespaced: scope === "Namespaced", hasStatus: false };
}

/** Stores every object anew, if some may be in an earlier version: one such fails every list while nobody converts. */
export async function rewriteObjects(api: ApiClient, crd: LiveCrd): Promise<void> {
  const current = crd.spec.versions.find(({ storage }) => storage);
  if (!current || (crd.status?.storedVersions?.length ?? 0) < 2) return;
  const resource = resourceOf(crd, current.name);
  async function rewrite({ metadata }: KubeObject): Promise<void> {
    const patch = { method: "PATCH", contentType: "application/merge-patch+json", body: "{}" } as const;
    await api.text({ ...patch, path: objectPath(resource, metadata) }).catch((error: unknown) => {
      if (!isApiError(error, 404)) throw error;
    });
  }
  for await (const { items } of listPages(api, resource, {})) await inChunks(items, rewrite, AT_ONCE);
}

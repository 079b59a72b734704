import type { Discovered } from "../../shared/index.ts";
import { qualifiersOf } from "../history/kinds.ts";
import type { ApiClient } from "../kube/client.ts";

interface Listed {
  name: string;
  singularName?: string;
  shortNames?: string[];
  kind: string;
  namespaced: boolean;
}

/** Resolves `KIND[.VERSION][.GROUP]`, where KIND is a kind, a plural or a short name. The core group comes first. */
export async function kindNamed(api: ApiClient, text: string): Promise<Discovered> {
  const [name = "", ...rest] = text.toLowerCase().split(".");
  const { groups } = await api.json<{ groups: { versions: { groupVersion: string }[] }[] }>({ path: "/apis" });
  const candidates = ["v1", ...groups.flatMap(({ versions }) => versions.map(({ groupVersion }) => groupVersion))];
  const unreadable: string[] = [];
  const served = await Promise.all(
    candidates
      .filter((apiVersion) => rest.length === 0 || qualifiersOf(apiVersion).includes(rest.join(".")))
      .map(async (apiVersion) => {
        const path = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
        // One aggregated server that is down must not hide the other groups.
        const found = await api.json<{ resources: Listed[] }>({ path }).catch(() => void unreadable.push(apiVersion));
        return (found?.resources ?? []).map((resource) => ({ ...resource, apiVersion }));
      }),
  );
  const resources = served.flat().filter((resource) => !resource.name.includes("/"));
  const found =
    resources.find((each) => [each.name, each.singularName, each.kind.toLowerCase()].includes(name)) ??
    resources.find(({ shortNames }) => shortNames?.includes(name));
  if (!found) {
    const doubt = unreadable.length > 0 ? `, unless it is in ${unreadable.join(" or ")}, which did not answer` : "";
    throw new Error(`the API server has no kind "${text}"${doubt}`);
  }
  return { apiVersion: found.apiVersion, kind: found.kind, plural: found.name, namespaced: found.namespaced };
}

import { Pool } from "undici";
import { loadClusterAccess } from "../../infra/kube/kubeconfig.ts";
import { collectionPath, discover, objectPath, type Resource } from "../../infra/kube/resources.ts";
import { formatKind, type Key, type Kind } from "../../shared/index.ts";
import type { Kube } from "../support/kube.ts";

export interface Answer {
  allowed: boolean;
  code: number;
  /** Without the API server's preamble. */
  message: string;
  warnings: string[];
  object: any;
}

export const ALLOWED = { allowed: true, message: "", warnings: [] };

export function denied(message: unknown) {
  return { code: 403, message };
}

export type Requester = ReturnType<Awaited<ReturnType<typeof connectUsers>>["as"]>;

/** Makes requests as other users, and shows their warnings. A bare name is in `namespace`. */
export async function connectUsers(kubeconfig: string, kube: Kube, namespace: string) {
  const access = await loadClusterAccess(kubeconfig);
  const credentials = await access.credentials();
  const pool = new Pool(access.server, { connect: credentials.tls });
  const resources = new Map<string, Promise<Resource>>();
  const toKey = (key: Key | string) => ({ namespace, ...(typeof key === "string" ? { name: key } : key) });

  function resourceOf(kind: Kind) {
    if (!resources.has(formatKind(kind))) resources.set(formatKind(kind), discover(kube.api, kind));
    return resources.get(formatKind(kind))!;
  }

  function as(user: string, ...groups: string[]) {
    async function send(method: string, path: string, body: object): Promise<Answer> {
      const response = await pool.request({
        method,
        path,
        body: JSON.stringify(body),
        headers: {
          ...credentials.headers,
          "impersonate-user": user,
          "impersonate-group": [...groups, "system:authenticated"],
          "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
        },
      });
      const object: any = await response.body.json();
      const allowed = response.statusCode < 300;
      const warnings = [response.headers.warning ?? []].flat().map((line) => JSON.parse(line.replace("299 - ", "")));
      const message = allowed ? "" : object.message.replace(/^.*? denied the request: /, "");
      return { allowed, code: response.statusCode, message, warnings, object };
    }

    async function post(kind: Kind, key: Key | string, body: any, query: string) {
      const { namespace, name } = toKey(key);
      const object = { apiVersion: kind.apiVersion, kind: kind.kind, ...body, metadata: { ...body.metadata, name } };
      return send("POST", collectionPath(await resourceOf(kind), namespace) + query, object);
    }

    const pathOf = async (kind: Kind, key: Key | string) => objectPath(await resourceOf(kind), toKey(key));
    return {
      create: (kind: Kind, key: Key | string, body: object = {}) => post(kind, key, body, ""),
      tryCreate: (kind: Kind, key: Key | string, body: object = {}) => post(kind, key, body, "?dryRun=All"),
      patch: async (kind: Kind, key: Key | string, patch: object) => send("PATCH", await pathOf(kind, key), patch),
      delete: async (kind: Kind, key: Key | string) => send("DELETE", await pathOf(kind, key), {}),
      tryDelete: async (kind: Kind, key: Key | string) => send("DELETE", await pathOf(kind, key), { dryRun: ["All"] }),
      deleteAll: async (kind: Kind, labelSelector: string) =>
        send(
          "DELETE",
          `${collectionPath(await resourceOf(kind), namespace)}?${new URLSearchParams({ labelSelector })}`,
          {},
        ),
    };
  }

  return { as, close: () => pool.destroy() };
}

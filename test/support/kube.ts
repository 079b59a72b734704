import { defineKind, type Key, type Kind, type KubeObject } from "../../shared/index.ts";
import { openApi } from "../../infra/kube/open.ts";
import {
  collectionPath,
  discover,
  getObject,
  listPages,
  objectPath,
  type Resource,
} from "../../infra/kube/resources.ts";

export const Widget = defineKind<{ spec: { message: string }; status?: { observedGeneration?: number } }>({
  apiVersion: "bench.example.com/v1",
  kind: "Widget",
});

export type Kube = Awaited<ReturnType<typeof connectKube>>;

/** A test's own access to the API server, far quicker than kubectl. A bare name is in the namespace `default`. */
export async function connectKube(kubeconfig: string) {
  const access = await openApi(kubeconfig);
  const resources = new Map<string, Resource>();
  const toKey = (key: Key | string) => ({ namespace: "default", ...(typeof key === "string" ? { name: key } : key) });

  async function resourceOf({ apiVersion, kind }: Kind) {
    const id = `${apiVersion}/${kind}`;
    if (!resources.has(id)) resources.set(id, await discover(access, { apiVersion, kind }));
    return resources.get(id)!;
  }

  async function send<T>(method: "POST" | "PATCH" | "DELETE", path: string, body: object) {
    const contentType = method === "PATCH" ? "application/merge-patch+json" : undefined;
    return access.json<T>({ method, path, body: JSON.stringify(body), contentType, query: { fieldManager: "test" } });
  }

  const kube = {
    api: access,
    async create<T extends KubeObject>(kind: Kind<T>, key: Key | string, body: Record<string, unknown> = {}) {
      const { namespace, name } = toKey(key);
      const object = {
        apiVersion: kind.apiVersion,
        kind: kind.kind,
        ...body,
        metadata: { ...(body.metadata as object), name },
      };
      return send<T>("POST", collectionPath(await resourceOf(kind), namespace), object);
    },
    async get<T extends KubeObject>(kind: Kind<T>, key: Key | string) {
      return (await getObject(access, await resourceOf(kind), toKey(key))) as T | undefined;
    },
    async list<T extends KubeObject>(kind: Kind<T>, namespace?: string) {
      const objects: KubeObject[] = [];
      for await (const { items } of listPages(access, await resourceOf(kind), { namespace })) objects.push(...items);
      return objects as T[];
    },
    /** A merge patch. One that holds `status` goes to that subresource. */
    async patch<T extends KubeObject>(kind: Kind<T>, key: Key | string, patch: object) {
      return send<T>(
        "PATCH",
        objectPath(await resourceOf(kind), toKey(key)) + ("status" in patch ? "/status" : ""),
        patch,
      );
    },
    async delete(kind: Kind, key: Key | string) {
      await send("DELETE", objectPath(await resourceOf(kind), toKey(key)), {});
    },
    /** Installs a CRD that takes any fields and has a status, and waits until it is served. */
    async define(kind: Kind, scope: "Namespaced" | "Cluster" = "Namespaced") {
      const [group, version] = kind.apiVersion.split("/");
      const plural = pluralOf(kind);
      const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
      const versions = [{ name: version, served: true, storage: true, subresources: { status: {} }, schema }];
      await kube.create(CustomResourceDefinition, crdName(kind), {
        spec: { group, scope, names: { kind: kind.kind, plural }, versions },
      });
      while (!(await kube.list(kind).catch(() => undefined))) await new Promise((resolve) => setTimeout(resolve, 50));
    },
    close: () => access.close(),
  };
  return kube;
}

export const CustomResourceDefinition = defineKind({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
});

const pluralOf = ({ kind }: Kind) => kind.toLowerCase() + (kind.endsWith("s") ? "es" : "s");

export function crdName(kind: Kind) {
  return `${pluralOf(kind)}.${kind.apiVersion.split("/")[0]}`;
}

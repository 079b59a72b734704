import {
  formatKey,
  formatSelector,
  type Key,
  type Kind,
  type KubeObject,
  type LabelSelector,
  type MergePatch,
  type ObjectMeta,
  type WritableKind,
} from "../../shared/index.ts";
import { asJson } from "../host/json.ts";
import type { ApiClient } from "../kube/client.ts";
import { discover, getObject, isMissingObject, listPages, objectPath, type Resource } from "../kube/resources.ts";

/** An object as a test writes it: a name, and whatever else matters. Its namespace is `default` unless given. */
export type Draft<T extends KubeObject> = { [Field in keyof T as Exclude<Field, keyof KubeObject>]: T[Field] } & {
  metadata: Partial<ObjectMeta> & Key;
};

/** From `fixture`, or any manifest. */
export interface Fixture {
  apiVersion: string;
  kind: string;
  metadata: Partial<ObjectMeta> & Key;
}

const MANAGER = "test";
const kindsOfFixtures = new WeakMap<Fixture, Kind>();

/**
 * An object for a simulation to start with, checked against its kind's type.
 *
 * @example
 * fixture(Widget, { metadata: { name: "a" }, spec: { message: "hello" } });
 */
export function fixture<T extends KubeObject, Input extends KubeObject = T>(
  kind: WritableKind<T, Input>,
  draft: NoInfer<Draft<Input>>,
): Fixture & Draft<Input> {
  const object = asJson({ ...draft, apiVersion: kind.apiVersion, kind: kind.kind });
  kindsOfFixtures.set(object, kind);
  return object;
}

export function kindOfFixture(object: Fixture): Pick<Kind, "apiVersion" | "kind"> {
  return kindsOfFixtures.get(object) ?? object;
}

/** Takes `name` or `namespace/name`. */
export function toKey(key: Key | string, { namespaced }: Pick<Resource, "namespaced">): Key {
  const [first = "", second] = (typeof key === "string" ? key : formatKey(key)).split("/");
  const name = second ?? first;
  return namespaced ? { namespace: second === undefined ? "default" : first, name } : { name };
}

/** A test's own reads and writes, the same in a simulation and on a cluster. A key is `name` or `namespace/name`. */
export class Objects {
  readonly #api: ApiClient;

  constructor(api: ApiClient) {
    this.#api = api;
  }

  /** Shows secret data too. */
  async get<T extends KubeObject>(kind: Kind<T>, key: Key | string): Promise<T | undefined> {
    const resource = await this.resourceOf(kind);
    return (await getObject(this.#api, resource, toKey(key, resource))) as T | undefined;
  }

  async list<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, selector }: { namespace?: string; selector?: LabelSelector } = {},
  ): Promise<T[]> {
    const options = { namespace, query: { labelSelector: selector && formatSelector(selector) } };
    const objects: KubeObject[] = [];
    for await (const { items } of listPages(this.#api, await this.resourceOf(kind), options)) objects.push(...items);
    return objects as T[];
  }

  /** Server-side apply: creates the object, or replaces what the test set before. A `status` is merged in afterwards. */
  async apply<T extends KubeObject, Input extends KubeObject = T>(
    kind: WritableKind<T, Input>,
    draft: NoInfer<Draft<Input>>,
  ): Promise<T> {
    const resource = await this.resourceOf(kind);
    const key = toKey(draft.metadata, resource);
    const { apiVersion } = kind;
    const metadata = { ...draft.metadata, namespace: undefined, ...key };
    const object = await this.#api.json<T>({
      method: "PATCH",
      path: objectPath(resource, key),
      query: { fieldManager: MANAGER, force: "true" },
      contentType: "application/apply-patch+yaml",
      body: JSON.stringify({ ...draft, apiVersion, kind: kind.kind, metadata }),
    });
    const { status } = draft as { status?: unknown };
    return status && resource.hasStatus ? this.#merge(`${objectPath(resource, key)}/status`, { status }) : object;
  }

  /** A JSON merge patch. Its `status` goes to that subresource, so a test can play another controller. */
  async patch<T extends KubeObject>(kind: Kind<T>, key: Key | string, patch: NoInfer<MergePatch<T>>): Promise<T> {
    const resource = await this.resourceOf(kind);
    const path = objectPath(resource, toKey(key, resource));
    const { status, ...rest } = patch as { status?: unknown };
    if (status === undefined || !resource.hasStatus) return this.#merge(path, patch);
    if (Object.keys(rest).length > 0) await this.#merge(path, rest);
    return this.#merge(`${path}/status`, { status });
  }

  /** Begins the deletion, which finalizers may hold up. An object that does not exist is no error. */
  async delete(kind: Kind, key: Key | string): Promise<void> {
    const resource = await this.resourceOf(kind);
    const body = JSON.stringify({ propagationPolicy: "Background" });
    try {
      await this.#api.text({ method: "DELETE", path: objectPath(resource, toKey(key, resource)), body });
    } catch (error) {
      if (!isMissingObject(error)) throw error;
    }
  }

  protected resourceOf(kind: Kind): Promise<Resource> {
    return discover(this.#api, kind);
  }

  #merge<T>(path: string, patch: unknown): Promise<T> {
    const [query, contentType] = [{ fieldManager: MANAGER }, "application/merge-patch+json"];
    return this.#api.json({ method: "PATCH", path, query, contentType, body: JSON.stringify(patch) });
  }
}

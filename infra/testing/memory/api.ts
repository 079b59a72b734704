import { ApiError, compileSelector, type Key, type KubeObject } from "../../../shared/index.ts";
import { copy, merged } from "../../host/json.ts";
import { notFound } from "../../host/stand-in.ts";
import { addressOf } from "../../kube/address.ts";
import { ApiClient, type ApiRequest } from "../../kube/client.ts";
import { applied } from "./field-management.ts";
import type { ServedKind } from "./kinds.ts";
import type { ObjectStore } from "./store.ts";

/** What an access review asks. Without a user, it is about the function itself. */
export interface AccessQuestion {
  user?: string;
  groups?: string[];
  verb: string;
  group: string;
  resource: string;
  namespace?: string;
  name?: string;
}

export interface Address {
  kind: ServedKind;
  key: Key;
}

export interface MemoryOptions {
  allows?(this: void, question: AccessQuestion): boolean;
  /** Stands between a write and the store. `land` makes it. */
  onWrite?(this: void, request: ApiRequest, address: Address, land: () => unknown): Promise<unknown>;
}

type Preconditions = Partial<Pick<KubeObject["metadata"], "uid" | "resourceVersion">>;

/** Answers requests as the API server would, from objects in memory. It has no connection. */
export class MemoryApi extends ApiClient {
  constructor(
    private readonly store: ObjectStore,
    private readonly options: MemoryOptions = {},
  ) {
    const credentials = (): never => {
      throw new Error("the in-memory API server has no streams");
    };
    super({ server: "https://simulation.invalid", credentials });
  }

  override async text(request: ApiRequest): Promise<string> {
    await request.permit?.();
    request.signal?.throwIfAborted();
    return JSON.stringify(await this.#answer(request));
  }

  #answer(request: ApiRequest): unknown {
    const { method = "GET", path } = request;
    const found = addressOf(path);
    if (!found) return this.#discover(path.replace(/^\/apis?\//, ""));
    const { group, version, plural, namespace, name, isStatus } = found;
    if (plural.endsWith("subjectaccessreviews")) return this.#review(request);

    const kind = this.store.kinds.in(group ? `${group}/${version}` : version).find((each) => each.plural === plural);
    if (!kind || (isStatus && !kind.hasStatus)) return unknownPath();
    if (method === "GET") return this.#read(request, kind, namespace, name);

    const body = JSON.parse(request.body ?? "{}") as KubeObject;
    const address = { kind, key: { ...(namespace && { namespace }), name: name ?? body.metadata.name } };
    const land = (): unknown => this.#write(request, address, body, isStatus ? "status" : undefined);
    return this.options.onWrite ? this.options.onWrite(request, address, land) : land();
  }

  #discover(groupOrVersion: string): unknown {
    const { kinds } = this.store;
    if (/^(v1|[^/]+\/[^/]+)$/.test(groupOrVersion)) return { resources: kinds.in(groupOrVersion).flatMap(discoveryOf) };
    const versions = kinds.versionsOf(groupOrVersion);
    return versions.length > 0 ? { versions: versions.map((groupVersion) => ({ groupVersion })) } : unknownPath();
  }

  #read({ accept, query }: ApiRequest, kind: ServedKind, namespace?: string, name?: string): unknown {
    const shown = (object: KubeObject): object =>
      accept?.includes("PartialObjectMetadata") ? { metadata: object.metadata } : object;
    if (name) return shown(this.#existing({ kind, key: { namespace, name } }));
    const matches = compileSelector(query?.labelSelector ?? "");
    const items = this.store
      .list(kind)
      .filter(({ metadata }) => (!namespace || metadata.namespace === namespace) && matches(metadata.labels));
    return { items: items.map(shown), metadata: { resourceVersion: String(this.store.revision) } };
  }

  #write(request: ApiRequest, address: Address, body: KubeObject, subresource: string | undefined): unknown {
    const { method, query, contentType } = request;
    const { store } = this;
    const { kind, key } = address;
    if (method === "DELETE") {
      const current = this.#existing(address, (body as { preconditions?: Preconditions }).preconditions);
      return store.delete(current) ?? { apiVersion: "v1", kind: "Status", status: "Success", metadata: {} };
    }
    const isApply = !!contentType?.includes("apply-patch");
    const by = { manager: query?.fieldManager ?? "watchbill", operation: isApply ? "Apply" : "Update", subresource };
    const saving = { by, strict: isApply || query?.fieldValidation === "Strict" };
    if (method === "PATCH" && !isApply) {
      const current = this.#existing(address, body.metadata);
      return store.update(kind, current, merged(current, body) as KubeObject, saving);
    }
    const object = { ...body, apiVersion: kind.apiVersion, kind: kind.kind, metadata: { ...body.metadata, ...key } };
    if (!kind.namespaced) delete object.metadata.namespace;
    if (!isApply) return store.create(kind, object, saving);

    const sent = copy(kind.hasStatus ? { ...object, status: undefined } : object);
    if (!store.get(kind, key)) {
      if (body.metadata?.uid) throw new ApiError(409, "Conflict", `${kind.plural} "${key.name}" has been deleted`);
      return store.create(kind, object, { ...saving, sent });
    }
    const current = this.#existing(address, body.metadata);
    return store.update(kind, current, applied(kind, current, sent, by), { ...saving, sent });
  }

  #existing({ kind, key }: Address, { uid, resourceVersion }: Preconditions = {}): KubeObject {
    const object = this.store.get(kind, key);
    if (!object) throw notFound(kind.plural, key.name);
    const { metadata } = object;
    if ((uid && uid !== metadata.uid) || (resourceVersion && resourceVersion !== metadata.resourceVersion)) {
      throw new ApiError(409, "Conflict", `${kind.plural} "${key.name}" has been modified since it was read`);
    }
    return object;
  }

  #review({ body = "{}" }: ApiRequest): unknown {
    const { user, groups, resourceAttributes } = (
      JSON.parse(body) as { spec: Pick<AccessQuestion, "user" | "groups"> & { resourceAttributes: AccessQuestion } }
    ).spec;
    return { status: { allowed: this.options.allows?.({ ...resourceAttributes, user, groups }) ?? true } };
  }
}

function discoveryOf({ plural, kind, namespaced, hasStatus }: ServedKind): object[] {
  return [plural, ...(hasStatus ? [`${plural}/status`] : [])].map((name) => ({ name, kind, namespaced }));
}

function unknownPath(): never {
  throw new ApiError(404, "NotFound", "the server could not find the requested resource");
}

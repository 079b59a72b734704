import { ApiError, formatKey, formatKind, isMapping, Namespace } from "../../../shared/index.ts";
import type { Change, Key, KubeObject, ObjectMeta } from "../../../shared/index.ts";
import { canonical } from "../../../shared/json.ts";
import { timestamp } from "../../host/date.ts";
import { copy, type JsonObject } from "../../host/json.ts";
import { movesGeneration, notFound } from "../../host/stand-in.ts";
import { digest } from "../../nats/subjects.ts";
import { managersAfter, type Manager } from "./field-management.ts";
import { ServedKinds, type KindOptions, type Named, type ServedKind } from "./kinds.ts";
import { conform } from "./schema.ts";
import { validateMetadata } from "./validation.ts";

type Stored = KubeObject & JsonObject;

const SYSTEM_NAMESPACES = ["default", "kube-node-lease", "kube-public", "kube-system"];
const FIXTURES: Manager = { manager: "test", operation: "Apply" };

export interface Saving {
  by: Manager;
  /** The body of an apply. */
  sent?: KubeObject;
  /** Whether fields that the schema does not know are refused, or else dropped. */
  strict?: boolean;
}

/**
 * Objects, and the rules by which Kubernetes changes them: those of the API server, the garbage collector and the
 * namespace controller. A stored object is never changed in place.
 */
export class ObjectStore {
  readonly kinds: ServedKinds;
  /** Every change so far, in order. Whoever follows them takes them out. */
  readonly changes: Change[] = [];
  /** The last resourceVersion. No object has version 1. */
  revision = 1;
  readonly #objects = new Map<string, KubeObject>();
  readonly #incarnations = new Map<string, number>();
  /** By UID, the namespace of each object that there has been, or null once it is gone. */
  readonly #homes = new Map<string, string | undefined | null>();

  constructor(
    options: KindOptions,
    private readonly now: () => number,
  ) {
    this.kinds = new ServedKinds(options);
    for (const name of SYSTEM_NAMESPACES) this.seed({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
  }

  get(kind: Named, key: Key): KubeObject | undefined {
    return this.#objects.get(idOf(kind, key));
  }

  /** In the order of their creation. */
  all(): KubeObject[] {
    return [...this.#objects.values()];
  }

  /** In the API server's order. */
  list({ apiVersion, kind }: Named): KubeObject[] {
    return this.all()
      .filter((object) => object.kind === kind && object.apiVersion === apiVersion)
      .sort((a, b) => (formatKey(a.metadata) < formatKey(b.metadata) ? -1 : 1));
  }

  /** Stores a fixture, with its status and with any metadata that a server would not take. Its namespace is made too. */
  seed(fixture: Named & { metadata: Key }): void {
    const kind = this.kinds.find(fixture);
    if (!kind) throw new Error(`there is an object of ${formatKind(fixture)}, which is among the unserved kinds`);
    const object = copy(fixture) as Stored;
    const { metadata } = object;
    if (kind.namespaced) metadata.namespace ||= "default";
    else delete metadata.namespace;
    const isSystem = isNamespace(object) && SYSTEM_NAMESPACES.includes(metadata.name);
    if (this.get(kind, metadata) && !isSystem)
      throw new Error(`${kind.kind} ${formatKey(metadata)} is among the objects twice`);
    if (metadata.namespace && !this.get(Namespace, { name: metadata.namespace }))
      this.seed({ apiVersion: "v1", kind: "Namespace", metadata: { name: metadata.namespace } });
    const { status, ...sent } = copy(object);
    this.#insert(kind, object, { by: FIXTURES, sent, strict: true });
  }

  create(kind: ServedKind, wanted: KubeObject, saving: Saving): KubeObject {
    const { uid, creationTimestamp, deletionTimestamp, generation, ...metadata } = wanted.metadata;
    const object = copy({ ...wanted, metadata }) as Stored;
    if (kind.hasStatus && formatKind(kind) !== "Node/v1") delete object.status;
    const { name, namespace } = metadata;
    if (namespace) {
      const home = this.get(Namespace, { name: namespace });
      if (!home) throw notFound("namespaces", namespace);
      if (home.metadata.deletionTimestamp)
        throw new ApiError(403, "Forbidden", `cannot create "${name}" in ${namespace}, as it is being terminated`);
    }
    if (this.get(kind, metadata)) throw new ApiError(409, "AlreadyExists", `${kind.plural} "${name}" already exists`);
    return this.#collect(this.#insert(kind, object, saving));
  }

  update(kind: ServedKind, before: KubeObject, wanted: KubeObject, saving: Saving): KubeObject {
    const { status } = (saving.by.subresource || !kind.hasStatus ? wanted : before) as Stored;
    const object = copy({ ...(saving.by.subresource ? before : wanted), status }) as Stored;
    const { name, namespace, uid, resourceVersion, generation, creationTimestamp, deletionTimestamp } = before.metadata;
    const fixed = { name, namespace, uid, resourceVersion, generation, creationTimestamp, deletionTimestamp };
    const metadata = Object.assign(object.metadata, fixed);
    normalise(kind, object, saving);
    validateMetadata(kind, object);
    if (deletionTimestamp && metadata.finalizers?.some((added) => !before.metadata.finalizers?.includes(added))) {
      throw new ApiError(422, "Invalid", `${kind.kind} "${name}" is being deleted, and can get no new finalizers`);
    }
    if (generation && movesGeneration(before, object, kind.hasStatus)) metadata.generation = generation + 1;
    metadata.managedFields = managersAfter(kind, { before, after: object, sent: saving.sent }, saving.by);
    if (canonical(object) === canonical(before)) return before;
    if (!deletionTimestamp || this.#isHeld(object)) return this.#collect(this.#put(object));
    this.#remove(before);
    return object;
  }

  /** Gives the object if it is now terminating, and undefined if it is gone. */
  delete(object: KubeObject): KubeObject | undefined {
    const { name, deletionTimestamp, generation, finalizers } = object.metadata;
    if (deletionTimestamp) return object;
    if (!finalizers && !isNamespace(object)) return void this.#remove(object);
    const metadata = { ...object.metadata, deletionTimestamp: timestamp(this.now()) };
    if (generation) metadata.generation = generation + 1;
    const terminating = this.#put({
      ...object,
      metadata,
      ...(isNamespace(object) && { status: { phase: "Terminating" } }),
    });
    if (isNamespace(object)) {
      this.#deleteEach((other) => other.metadata.namespace === name);
      this.#releaseNamespace(name);
    }
    return terminating;
  }

  #insert(kind: ServedKind, object: Stored, saving: Saving): KubeObject {
    const { metadata } = object;
    const id = idOf(kind, metadata);
    const incarnation = (this.#incarnations.get(id) ?? 0) + 1;
    // The same in every execution of a test, so that snapshots hold.
    metadata.uid ??= digest(`${id} ${incarnation}`, 32).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    metadata.creationTimestamp ??= timestamp(this.now());
    const countsGenerations = !kind.builtIn || kind.kind === "Pod" || (kind.apiVersion !== "v1" && "spec" in object);
    if (countsGenerations) metadata.generation ??= 1;
    if (kind.builtIn && kind.hasStatus) object.status ??= isNamespace(object) ? { phase: "Active" } : {};
    normalise(kind, object, saving);
    validateMetadata(kind, object);
    metadata.managedFields = managersAfter(kind, { before: undefined, after: object, sent: saving.sent }, saving.by);
    this.#incarnations.set(id, incarnation);
    return this.#put(object);
  }

  #put(object: KubeObject): KubeObject {
    const id = idOf(object, object.metadata);
    const previous = this.#objects.get(id);
    object.metadata.resourceVersion = String(++this.revision);
    this.#objects.set(id, object);
    this.#homes.set(object.metadata.uid, object.metadata.namespace);
    this.changes.push(previous ? { type: "updated", object, previous } : { type: "created", object });
    return object;
  }

  #remove(object: KubeObject): void {
    const { uid, namespace } = object.metadata;
    this.#objects.delete(idOf(object, object.metadata));
    this.#homes.set(uid, null);
    this.changes.push({ type: "deleted", object });
    const living = new Set(this.all().map(({ metadata }) => metadata.uid));
    this.#deleteEach(
      ({ metadata: { ownerReferences: owners = [] } }) =>
        owners.some((owner) => owner.uid === uid) && !owners.some((owner) => living.has(owner.uid)),
    );
    if (namespace) this.#releaseNamespace(namespace);
  }

  /** An owner in another namespace counts as gone. One that the test has merely left out does not. */
  #collect(object: KubeObject): KubeObject {
    const { namespace, ownerReferences = [] } = object.metadata;
    const homes = ownerReferences.map(({ uid }) => this.#homes.get(uid));
    const isGone = (home: (typeof homes)[number]): boolean =>
      home === null || (!!home && !!namespace && home !== namespace);
    if (homes.length > 0 && homes.every(isGone)) this.delete(object);
    return object;
  }

  #deleteEach(isDoomed: (object: KubeObject) => boolean): void {
    // A map's iterator skips what an earlier deletion has taken with it.
    for (const object of this.#objects.values()) if (isDoomed(object)) this.delete(object);
  }

  #releaseNamespace(name: string): void {
    const namespace = this.get(Namespace, { name });
    if (namespace?.metadata.deletionTimestamp && !this.#isHeld(namespace)) this.#remove(namespace);
  }

  #isHeld(object: KubeObject): boolean {
    const { name, finalizers } = object.metadata;
    return !!finalizers || (isNamespace(object) && this.all().some(({ metadata }) => metadata.namespace === name));
  }
}

function idOf({ apiVersion, kind }: Named, key: Key): string {
  return `${formatKind({ apiVersion, kind })} ${formatKey(key)}`;
}

function isNamespace({ apiVersion, kind }: KubeObject): boolean {
  return apiVersion === "v1" && kind === "Namespace";
}

/** What the API server does to an object before storing it. */
export function normalise(kind: ServedKind, object: KubeObject, { strict }: Pick<Saving, "strict">): void {
  const content = object as Stored;
  const { metadata } = object;
  const [unknown] = kind.schema ? conform(content, kind.schema) : [];
  if (unknown && strict) {
    throw new ApiError(400, "BadRequest", `${kind.kind} "${metadata.name}" has the unknown field "${unknown}"`);
  }
  if (isNamespace(object)) metadata.labels = { ...metadata.labels, "kubernetes.io/metadata.name": metadata.name };
  if (formatKind(kind) === "Secret/v1") {
    const texts = Object.entries((content.stringData ?? {}) as Record<string, string>);
    const encoded = texts.map(([name, text]) => [name, Buffer.from(text).toString("base64")] as const);
    content.data = { ...(content.data as object), ...Object.fromEntries(encoded) };
    content.type ??= "Opaque";
    delete content.stringData;
  }
  const isEmpty = (value: unknown): boolean =>
    value === null || ((isMapping(value) || Array.isArray(value)) && Object.keys(value).length === 0);
  for (const name of Object.keys(metadata) as (keyof ObjectMeta)[]) {
    if (metadata[name] === undefined || isEmpty(metadata[name])) delete metadata[name];
  }
  if (kind.builtIn && isEmpty(content.data)) delete content.data;
  if (content.status === undefined) delete content.status;
}

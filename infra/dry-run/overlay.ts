import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { ApiError, compileSelector, isApiError, type KubeObject } from "../../shared/index.ts";
import { timestamp } from "../host/date.ts";
import { asJson, isSame, merged, type JsonObject } from "../host/json.ts";
import { movesGeneration, notFound } from "../host/stand-in.ts";
import type { ApiRequest } from "../kube/client.ts";
import { isMissingObject } from "../kube/resources.ts";
import { addressOf, type Address } from "../kube/address.ts";
import { NotSentError } from "./guard.ts";
import { applied, managedBy, patchBetween } from "./prediction.ts";

/** The resourceVersion of an object that only this run knows. */
const IMAGINED = "dry-run";
const NO_RIGHT = /cannot \w+ resource/;
const GONE = JSON.stringify({ apiVersion: "v1", kind: "Status", status: "Success" });

/** So that read-only credentials do not fill the cluster's audit log with a refusal for each object. */
const forbidden = new LRUCache<string, string>({ max: 10_000, ttl: 600_000 });

type Send = (request: ApiRequest) => Promise<string>;
type Stored = KubeObject & JsonObject;

export interface HeldWrite {
  verb: "create" | "update" | "status" | "delete";
  before?: KubeObject;
  after?: KubeObject;
  /** Why the API server did not work out `after`. */
  unchecked?: string;
  /** Why the API server would refuse it. */
  refused?: string;
}

/** An object that the run has written. */
interface Entry {
  address: Address;
  /** As the cluster has it. */
  real: Stored | undefined;
  /** As the run has left it. */
  seen: Stored | undefined;
}

interface Step extends Entry {
  verb: HeldWrite["verb"];
  request: ApiRequest;
  predicted: Stored | undefined;
}

/**
 * One cluster as one run sees it: the real objects, under that run's own writes. The first write to an object goes to
 * the server as a dry run. The server forgets it, so each later one is sent as the sum of all so far. What the server
 * cannot be asked is predicted here.
 */
export class Overlay {
  readonly #entries = new Map<string, Entry>();
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(
    private readonly server: string,
    private readonly send: Send,
    private readonly onWrite: (write: HeldWrite) => void,
  ) {}

  answer(request: ApiRequest): Promise<string> {
    const { method = "GET", path } = request;
    const address = addressOf(path);
    if (!address || address.group === "authorization.k8s.io") return this.send(request);
    if (method === "GET") return address.name ? this.#get(address, request) : this.#list(address, request);

    const body = JSON.parse(request.body ?? "{}") as Stored;
    const name = address.name ?? body.metadata.name;
    const objectPath = method === "POST" ? `${path}/${encodeURIComponent(name)}` : parentIf(address.isStatus, path);
    const id = idOf({ ...address, name });
    const write = (): Promise<string> => this.#write({ ...address, name }, objectPath, request, body);
    const turn = (this.#turns.get(id) ?? Promise.resolve()).then(write, write);
    this.#turns.set(id, turn);
    return turn;
  }

  async #get(address: Address, request: ApiRequest): Promise<string> {
    const entry = this.#entries.get(idOf(address));
    if (!entry) return this.send(request);
    if (!entry.seen) throw notFound(address.plural, address.name);
    return JSON.stringify(entry.seen);
  }

  async #list(address: Address, request: ApiRequest): Promise<string> {
    const text = await this.send(request);
    const own = [...this.#entries.values()].filter(
      ({ address: { group, plural, namespace } }) =>
        group === address.group && plural === address.plural && (address.namespace ?? namespace) === namespace,
    );
    if (own.length === 0) return text;
    const page = JSON.parse(text) as { items: KubeObject[] | null; metadata: { continue?: string } };
    const matches = compileSelector(request.query?.labelSelector ?? "");
    const others = (page.items ?? []).filter(
      ({ metadata: { namespace, name } }) => !this.#entries.has(idOf({ ...address, namespace, name })),
    );
    const written = own.flatMap(({ seen }) => (seen && matches(seen.metadata.labels) ? [seen] : []));
    return JSON.stringify({ ...page, items: page.metadata.continue ? others : [...others, ...written] });
  }

  async #write(address: Address, objectPath: string, request: ApiRequest, body: Stored): Promise<string> {
    await request.permit?.();
    const entry = this.#entries.get(idOf(address)) ?? (await this.#load(address, objectPath, request));
    const before = entry.seen;
    checkPreconditions(address, request, body, before);
    const verb = request.method === "DELETE" ? "delete" : !before ? "create" : address.isStatus ? "status" : "update";
    const predicted = predict(verb, request, body, before);
    const step: Step = { ...entry, address, verb, request, predicted };

    let after = predicted;
    let unchecked: string | undefined;
    try {
      after = await this.#ask(step);
    } catch (error) {
      unchecked = this.#excuse(error, step);
      if (!unchecked) {
        const isVerdict = error instanceof ApiError && error.code < 500 && ![409, 429].includes(error.code);
        if (isVerdict) this.onWrite({ verb, before, after, refused: error.message });
        throw error;
      }
    }
    this.onWrite({ verb, before, after, unchecked });
    const isReleased = verb !== "delete" && after?.metadata.deletionTimestamp && !after.metadata.finalizers?.length;
    this.#entries.set(idOf(address), { address, real: entry.real, seen: isReleased ? undefined : after });
    return after ? JSON.stringify(after) : GONE;
  }

  async #load(address: Address, path: string, { method, signal }: ApiRequest): Promise<Entry> {
    const text = await this.send({ path, signal }).catch((error: unknown) => {
      // A plain create needs no right to read.
      if (!isMissingObject(error) && !(method === "POST" && isApiError(error, 403))) throw error;
    });
    const real = text ? (JSON.parse(text) as Stored) : undefined;
    return { address, real, seen: real };
  }

  /** What the API server would make of the write. */
  async #ask(step: Step): Promise<Stored | undefined> {
    const { verb, real, seen, predicted } = step;
    const known = forbidden.get(this.#rightFor(step));
    if (known) throw new NotSentError(known);
    const reply = JSON.parse(await this.send(seen === real ? step.request : sumOfWrites(step))) as Stored;
    if (!predicted || verb === "delete") {
      if (seen !== real) return predicted;
      return reply.kind !== "Status" && reply.metadata.deletionTimestamp ? reply : undefined;
    }
    const { uid, resourceVersion } = predicted.metadata;
    const { managedFields } = (seen === real ? reply : predicted).metadata;
    // The server knows nothing of what the run did to the other half of the object.
    if (verb === "status" && seen !== real) return asJson({ ...predicted, status: reply.status });
    const status = isSame(seen?.status ?? null, real?.status ?? null) ? reply.status : predicted.status;
    return asJson({ ...reply, status, metadata: { ...reply.metadata, uid, resourceVersion, managedFields } });
  }

  /** Why a failure says nothing about the write itself, if that is so. */
  #excuse(error: unknown, step: Step): string | undefined {
    if (error instanceof NotSentError) return error.message;
    if (!(error instanceof ApiError)) return undefined;
    if (error.code === 403 && NO_RIGHT.test(error.message)) {
      const excuse = "these credentials may not make this write";
      forbidden.set(this.#rightFor(step), excuse);
      return excuse;
    }
    if (error.message.includes("does not support dry run")) return "an admission webhook does not support dry runs";
    const needed = [...this.#entries.values()].find(
      ({ real, seen }) => !real && seen && error.message.includes(`"${seen.metadata.name}" not found`),
    )?.seen;
    return needed && `it needs the ${needed.kind} ${needed.metadata.name}, which does not exist yet`;
  }

  #rightFor({ verb, request, address: { group, plural, namespace } }: Step): string {
    return [this.server, verb, request.method, group, plural, namespace].join(" ");
  }
}

function idOf({ group, plural, namespace, name }: Address): string {
  return [group, plural, namespace, name].join("/");
}

function parentIf(condition: boolean, path: string): string {
  return condition ? path.slice(0, path.lastIndexOf("/")) : path;
}

function isApply({ contentType }: ApiRequest): boolean {
  return !!contentType?.includes("apply-patch");
}

function checkPreconditions(address: Address, request: ApiRequest, body: Stored, current: Stored | undefined): void {
  const subject = `${address.plural} "${address.name}"`;
  if (request.method === "POST") {
    if (current) throw new ApiError(409, "AlreadyExists", `${subject} already exists`);
    return;
  }
  const { uid, resourceVersion } = (body.preconditions ?? body.metadata ?? {}) as Partial<KubeObject["metadata"]>;
  if (!current) {
    if (!isApply(request) || uid) throw notFound(address.plural, address.name);
    return;
  }
  const { metadata } = current;
  if (
    (uid ?? metadata.uid) !== metadata.uid ||
    (resourceVersion ?? metadata.resourceVersion) !== metadata.resourceVersion
  )
    throw new ApiError(409, "Conflict", `${subject} has changed since it was read`);
}

/** The object after a write, without defaults, validation or admission. Its resourceVersion stays, as in a dry run. */
function predict(verb: Step["verb"], request: ApiRequest, body: Stored, current?: Stored): Stored | undefined {
  const now = timestamp();
  const manager = request.query?.fieldManager ?? "";
  if (!current) {
    const metadata = { uid: randomUUID(), resourceVersion: IMAGINED, generation: 1, creationTimestamp: now };
    return managedBy(manager, body, merged(body, { metadata }) as Stored) as Stored;
  }
  if (verb === "delete") {
    const { finalizers = [], deletionTimestamp = now } = current.metadata;
    return finalizers.length > 0 ? (merged(current, { metadata: { deletionTimestamp } }) as Stored) : undefined;
  }
  const next = (isApply(request) ? applied(current, body, manager) : merged(current, body)) as Stored;
  // The server stores no empty list of finalizers or owners.
  const kept = Object.entries(next.metadata).filter(([, value]) => !Array.isArray(value) || value.length > 0);
  next.metadata = Object.fromEntries(kept) as Stored["metadata"];
  const { generation } = current.metadata;
  const isEdited = generation && movesGeneration(current, next);
  return (isEdited ? merged(next, { metadata: { generation: generation + 1 } }) : next) as Stored;
}

/** One request that takes the cluster's object to where this write, after the run's earlier ones, would. */
function sumOfWrites({ verb, request, real, seen, predicted }: Step): ApiRequest {
  if (real && real.metadata.uid !== seen?.metadata.uid) {
    throw new NotSentError("the object that it replaces has not been deleted");
  }
  if (!real && (verb === "status" || verb === "delete")) throw new NotSentError("the object does not exist yet");
  if (verb === "delete") return request;
  const query = { fieldManager: request.query?.fieldManager };
  const unmanaged = (object: unknown): JsonObject =>
    merged(object, { metadata: { managedFields: null, generation: null } }) as JsonObject;
  if (!real) {
    const body = JSON.stringify(merged(unmanaged(predicted), { metadata: { uid: null, resourceVersion: null } }));
    const path = parentIf(request.method !== "POST", request.path);
    return { method: "POST", path, query, body, signal: request.signal };
  }
  const patch = patchBetween(unmanaged(real), unmanaged(predicted));
  const { uid, resourceVersion } = real.metadata;
  const body = JSON.stringify({ ...patch, metadata: { ...(patch.metadata as object), uid, resourceVersion } });
  return { ...request, query, body, contentType: "application/merge-patch+json" };
}

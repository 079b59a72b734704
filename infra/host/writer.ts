import {
  ApiError,
  DeclarationError,
  formatKey,
  formatKind,
  isApiError,
  isMapping,
  TerminalError,
  type Condition,
  type Desired,
  type Key,
  type Kind,
  type KubeObject,
} from "../../shared/index.ts";
import { canonical } from "../../shared/json.ts";
import type { ApiRequest } from "../kube/client.ts";
import { apiFor } from "../kube/clusters.ts";
import { isMissingObject, typed, type Resource } from "../kube/resources.ts";
import { redact, REDACTED, secretValues } from "../secrets/redact.ts";
import { mergeConditions } from "./conditions.ts";
import { asJson, copy, isNoOp, removingUndefined, type JsonObject } from "./json.ts";
import type { WriteRecord } from "./protocol.ts";
import type { Reader } from "./reader.ts";
import type { RunScope, Target } from "./scope.ts";
import { requestFor, type Write } from "./write-request.ts";

/** How often a write is tried on a fresh read before the conflict reruns the key. */
export const WRITE_ATTEMPTS = 3;

const LONGEST_REFUSAL = 2000;

/**
 * A run's writes. Each one that changes an existing object names its UID and resourceVersion, so a late write cannot
 * land on newer state, and the pair of versions before and after identifies the write's own event beyond doubt.
 */
export class Writer {
  readonly #inFlight = new Set<Promise<unknown>>();
  readonly #statusWritten = new Map<string, KubeObject>();
  #closed = false;

  constructor(
    private readonly scope: RunScope,
    private readonly reader: Reader,
  ) {}

  async target(kind: Kind, key: Key): Promise<Target> {
    const served = await this.scope.serve(kind);
    if (!served.writable) {
      throw new DeclarationError(`${this.scope.fn.name} may only read ${formatKind(kind)}; add it to "writes"`);
    }
    return this.scope.locate(served, key);
  }

  async create(kind: Kind, desired: Desired<KubeObject>, { strict = true } = {}): Promise<KubeObject> {
    const target = await this.target(kind, desired.metadata ?? {});
    const { labels, annotations, finalizers, ownerReferences } = desired.metadata;
    const metadata = { ...target.key, labels, annotations, finalizers, ownerReferences };
    const body = asJson({ ...desired, apiVersion: kind.apiVersion, kind: kind.kind, metadata });
    return copy(await this.send(target, { verb: "create", body, fieldValidation: strict ? "Strict" : "Ignore" }));
  }

  async patch(kind: Kind, object: KubeObject, patch: object): Promise<KubeObject> {
    const target = await this.target(kind, object.metadata);
    const body = asJson(patch) as JsonObject;
    // An owner patch brings its own resourceVersion, which is no change.
    const { resourceVersion = object.metadata.resourceVersion, ...metadata } = (body.metadata ?? {}) as JsonObject;
    const over = { uid: object.metadata.uid, resourceVersion: this.#latest(target, String(resourceVersion)) };
    const current = await this.reader.base(target, false);
    const unchanged =
      current?.metadata.resourceVersion === over.resourceVersion && isNoOp(current, { ...body, metadata });
    return copy(unchanged ? current : await this.send(target, { verb: "patch", body, over }));
  }

  async patchStatus(
    kind: Kind,
    object: KubeObject,
    changes: object,
    { mergeConditions: merges = true }: { mergeConditions?: boolean } = {},
  ): Promise<KubeObject> {
    const target = await this.target(kind, object.metadata);
    for (let attempt = 1; ; attempt++) {
      const current = await this.reader.base(target, attempt > 1, "status");
      if (current?.metadata.uid !== object.metadata.uid) throw conflict(target, "has been deleted");
      const isOwn = this.#latest(target, object.metadata.resourceVersion) === current.metadata.resourceVersion;
      // Changes to the rest of the object do not matter, but the new status may have been worked out from the old.
      if (!isOwn && !this.#hasSeenStatus(target, object, current)) throw conflict(target, "has a newer status");
      const status = asJson(removingUndefined(changes)) as { conditions?: Condition[] };
      // Conditions merge by type, so to give none is not to remove those of others.
      if (merges && (changes as typeof status).conditions === undefined) delete status.conditions;
      // Some kinds keep plain strings there, which are a list like any other.
      if (merges && Array.isArray(status.conditions) && status.conditions.every(isMapping)) {
        const existing = (statusOf(current) as typeof status | undefined)?.conditions;
        // A run has observed the generations that it made itself, and no others.
        const { generation } = (isOwn ? current : object).metadata;
        status.conditions = mergeConditions(existing ?? [], status.conditions, generation);
      }
      if (isNoOp(statusOf(current) ?? {}, status)) return copy(current);
      try {
        const written = await this.send(target, { verb: "status", body: { status }, over: current.metadata });
        this.#statusWritten.set(target.id, written);
        return copy(written);
      } catch (error) {
        if (!isApiError(error, 409) || attempt === WRITE_ATTEMPTS) throw error;
      }
    }
  }

  async delete(kind: Kind, { metadata }: KubeObject, gracePeriodSeconds?: number): Promise<boolean> {
    const target = await this.target(kind, metadata);
    if (metadata.deletionTimestamp) return false;
    const over = { uid: metadata.uid, resourceVersion: this.#latest(target, metadata.resourceVersion) };
    const body = asJson({ propagationPolicy: "Background", gracePeriodSeconds });
    return isGone(await this.send(target, { verb: "delete", body, over }));
  }

  /** Makes one request and records what came of it. */
  async send(target: Target, write: Write): Promise<KubeObject> {
    const { scope, reader } = this;
    const { verb, body, over } = write;
    const request = requestFor(target, write, scope.fn.manager);
    if (request.body?.includes(REDACTED) || encodesRedacted(target, body)) {
      throw new TerminalError(`${describe(target)} contains redacted data; read its source with { live: true }`);
    }
    scope.mask.learn(secretValues(body, target.served.kind.secret));
    const { id: object, key } = target;
    const record: WriteRecord = {
      verb,
      object,
      key,
      uid: over?.uid,
      from: over?.resourceVersion,
      effect: "unknown",
      body,
    };
    const before = reader.peek(target);
    let sent = false;
    const onSend = (): void => {
      if (!sent) scope.writes.push(record);
      sent = true;
    };
    try {
      const reply = await this.call<KubeObject>(request, onSend, target.served.resource.cluster);
      if (verb === "delete" && isGone(reply)) {
        record.effect = "deleted";
        reader.wrote(target, undefined);
        return reply;
      }
      const {
        uid,
        resourceVersion: to,
        deletionTimestamp,
        finalizers = [],
      } = typed(target.served.resource, reply).metadata;
      // Without finalizers, the server may have removed the object that it returned.
      const mayBeGone = verb === "delete" || (deletionTimestamp && finalizers.length === 0);
      Object.assign(record, { uid, to, effect: mayBeGone ? "terminating" : to === record.from ? "none" : "changed" });
      reader.wrote(target, mayBeGone ? "unknown" : reply);
      return reply;
    } catch (error) {
      if (error instanceof ApiError && error.code < 500) {
        // Its own trace ends in the client, short of the line that asked for the write.
        Error.captureStackTrace(error);
        const message = scope.mask.text(error.message).slice(0, LONGEST_REFUSAL);
        Object.assign(record, { effect: "refused", refusal: { code: error.code, reason: error.reason, message } });
      } else if (sent) reader.wrote(target, "unknown");
      if (!over || !isMissingObject(error)) throw error;
      if (verb !== "delete") throw conflict(target, "has been deleted");
      reader.wrote(target, undefined);
      return { apiVersion: "v1", kind: "Status" } as KubeObject;
    } finally {
      if (sent) scope.supervision.onWrite(record, { kind: target.served.kind, before, after: reader.peek(target) });
    }
  }

  /** The one way out for writes: each attempt starts only within the run's deadline and its replica's lease. */
  call<Reply>(request: ApiRequest, onSend?: () => void, cluster?: Resource["cluster"]): Promise<Reply> {
    const { scope } = this;
    const permit = async (): Promise<void> => {
      if (!this.#closed) await scope.supervision.confirmLease(scope.signal);
      scope.signal.throwIfAborted();
      if (this.#closed || Date.now() >= scope.request.deadline) throw new Error("the run is over, and may not write");
      onSend?.();
    };
    const options = { ...request, ...scope.call(), permit };
    const reply = apiFor(scope.host.api, cluster).then((api) => api.json<Reply>(options));
    const settled: Promise<unknown> = reply.catch(() => {}).then(() => this.#inFlight.delete(settled));
    this.#inFlight.add(settled);
    return reply;
  }

  /** Refuses further writes, and waits for those that the function did not wait for. */
  async close(): Promise<void> {
    this.#closed = true;
    if (this.#inFlight.size > 0) await Promise.all(this.#inFlight).then(() => new Promise(setImmediate));
  }

  /** Whether the present status is the one that the run was given, or one that it has written since. */
  #hasSeenStatus({ id, served }: Target, given: KubeObject, current: KubeObject): boolean {
    const visible = (version: KubeObject): string => canonical(statusOf(redact(copy(version), served.kind)) ?? null);
    return [given, this.#statusWritten.get(id)].some((seen) => seen && visible(seen) === visible(current));
  }

  /** The run's own earlier writes are no conflict. */
  #latest({ id }: Target, resourceVersion: string): string {
    return this.scope.writes.reduce(
      (latest, { object, from, to }) => (object === id && from === latest && to ? to : latest),
      resourceVersion,
    );
  }
}

export function describe({ served, key }: Target): string {
  return `${served.kind.kind} ${formatKey(key)}`;
}

function statusOf(object: KubeObject): unknown {
  return (object as { status?: unknown }).status;
}

function conflict(target: Target, why: string): ApiError {
  return new ApiError(409, "Conflict", `${describe(target)} ${why}`);
}

function isGone(deleteReply: KubeObject): boolean {
  return deleteReply.kind === "Status" || !deleteReply.metadata.deletionTimestamp;
}

/** In a Secret's base64, the placeholder would become a password that everyone knows. */
function encodesRedacted({ served: { kind } }: Target, body: unknown): boolean {
  if (kind.apiVersion !== "v1" || kind.kind !== "Secret" || !isMapping(body) || !isMapping(body.data)) return false;
  return Object.values(body.data).some((value) => Buffer.from(String(value), "base64").includes(REDACTED));
}

import {
  ApiError,
  formatKey,
  isApiError,
  NameTakenError,
  nativeOwnership,
  type ApplyOptions,
  type Desired,
  type Kind,
  type KubeObject,
  type Owned,
  type OwnershipStrategy,
} from "../../shared/index.ts";
import { canonical } from "../../shared/json.ts";
import { digest } from "../nats/subjects.ts";
import { mapSecrets } from "../secrets/redact.ts";
import { childrenIndex, useOf } from "./declarations.ts";
import { asJson, copy, isNoOp, type JsonObject } from "./json.ts";
import { asApplied, isIntact } from "./managed-fields.ts";
import type { Reader } from "./reader.ts";
import type { RunScope, Target } from "./scope.ts";
import { describe, WRITE_ATTEMPTS, type Writer } from "./writer.ts";

type Body = JsonObject & Desired<KubeObject>;

/**
 * Server-side apply, without the request when nothing would change, and never over an object that is not
 * ours. An annotation holds a hash of what was last applied; it also marks the object as this function's.
 */
export class Applier {
  readonly #applied = new Set<string>();

  constructor(
    private readonly scope: RunScope,
    private readonly reader: Reader,
    private readonly writer: Writer,
  ) {}

  async apply(
    kind: Kind,
    desired: Desired<KubeObject>,
    options: ApplyOptions,
    primary?: KubeObject,
  ): Promise<KubeObject> {
    const { fn } = this.scope;
    const target = await this.writer.target(kind, desired.metadata ?? {});
    const { owned } = target.served;
    const strategy = owned?.by ?? nativeOwnership;
    const owner = options.owner === undefined ? owned && primary : options.owner;
    const body = bodyFor(target, desired);
    if (owner) strategy.setControllerReference(owner, body);
    delete body.metadata.annotations?.[fn.mark];
    const hash = fingerprint(body, target.served.kind.secret);
    body.metadata.annotations = { ...body.metadata.annotations, [fn.mark]: hash };
    this.#applied.add(target.id);

    for (let attempt = 1; ; attempt++) {
      try {
        // Even a partial cache can tell that an object is new. If it is wrong, the create meets a conflict.
        const isNew = attempt === 1 && !(await this.reader.isKnown(target));
        let current = isNew ? undefined : await this.reader.base(target, attempt > 1);
        if (options.over !== undefined && options.over?.metadata.resourceVersion !== current?.metadata.resourceVersion)
          throw new ApiError(409, "Conflict", `${describe(target)} has changed since it was read`);
        if (!current) return copy(await this.writer.send(target, { verb: "create", body }));
        this.#checkOurs(target, current, strategy, { ...options, owner });
        if (owner && strategy !== nativeOwnership) {
          // One annotation holds all the owners, so the others must be sent along.
          strategy.copyOwnerReferences(current, body);
          strategy.setControllerReference(owner, body);
        }
        const isCurrent = current.metadata.annotations?.[fn.mark] === hash && hasSecrets(current, body, target);
        if (isCurrent && isIntact(body, current, fn.manager)) return copy(current);
        const managedFields = asApplied(current, fn.manager);
        if (managedFields) {
          const handOver = { metadata: { managedFields } };
          current = await this.writer.send(target, { verb: "patch", body: handOver, over: current.metadata });
        }
        return copy(await this.writer.send(target, { verb: "apply", body, over: current.metadata }));
      } catch (error) {
        if (!isApiError(error, 409) || attempt === WRITE_ATTEMPTS || options.over !== undefined) throw error;
      }
    }
  }

  /** Deletes the children that this function applied earlier and this run did not. */
  async prune(ownerUid: string, among: (owned: Owned) => boolean = () => true): Promise<void> {
    const { fn, host } = this.scope;
    for (const owned of fn.definition.owns.filter((entry) => entry.prune && among(entry))) {
      if (!host.directory.available(useOf(fn, owned.kind).watchId)) continue;
      for (const child of await this.reader.lookup(childrenIndex(owned), ownerUid)) {
        const { id } = await this.writer.target(owned.kind, child.metadata);
        if (child.metadata.annotations?.[fn.mark] && !this.#applied.has(id))
          await this.writer.delete(owned.kind, child);
      }
    }
  }

  #checkOurs(
    target: Target,
    current: KubeObject,
    strategy: OwnershipStrategy,
    { owner, adopt = "ours" }: ApplyOptions,
  ): void {
    const controller = strategy.getController(current) ?? nativeOwnership.getController(current);
    if (controller && controller.uid === owner?.metadata.uid) return;
    const appliedBefore = !!current.metadata.annotations?.[this.scope.fn.mark];
    if (!controller) {
      if (adopt === "unowned" || (appliedBefore && (adopt === "ours" || !owner))) return;
      throw new NameTakenError(`${describe(target)} already exists, and was not made for ${this.#whom(owner)}`);
    }
    const isPredecessor =
      controller.kind === owner?.kind &&
      controller.name === owner.metadata.name &&
      (!("namespace" in controller) || (controller.namespace || undefined) === owner.metadata.namespace);
    if (isPredecessor && appliedBefore && adopt !== "never") return;
    throw new NameTakenError(
      `${describe(target)} is controlled by ${controller.kind} ${controller.name} (${controller.uid})`,
    );
  }

  #whom(owner: ApplyOptions["owner"]): string {
    return owner ? `${owner.kind} ${formatKey(owner.metadata)}` : this.scope.fn.name;
  }
}

/** Leaves out what the server manages, in case `desired` was spread from an object that was read. */
function bodyFor({ served: { kind }, key }: Target, desired: Desired<KubeObject>): Body {
  const { labels, annotations, finalizers, ownerReferences } = desired.metadata;
  const metadata = { ...key, labels, annotations, finalizers, ownerReferences };
  const body = asJson<Body>({ ...desired, apiVersion: kind.apiVersion, kind: kind.kind, metadata, status: undefined });
  if (kind.apiVersion === "v1" && kind.kind === "Secret" && body.stringData) {
    // The server never returns stringData, and apply cannot remove keys that were set through it.
    const encoded = Object.entries(body.stringData as Record<string, string>).map(([name, text]) => [
      name,
      Buffer.from(text).toString("base64"),
    ]);
    body.data = { ...(body.data as object), ...(Object.fromEntries(encoded) as object) };
    delete body.stringData;
  }
  if (kind.apiVersion === "v1" && kind.kind === "ConfigMap") {
    // A plain create records no manager for an empty map, so the next run would take it for drift.
    for (const field of ["data", "binaryData"]) if (Object.keys(body[field] ?? {}).length === 0) delete body[field];
  }
  return body;
}

/** The hash is published in metadata, where it would let anyone test guesses of a secret; so it covers none. */
function fingerprint(body: Body, secret: readonly string[]): string {
  const covered = secret.length > 0 ? copy(body) : body;
  mapSecrets(covered, secret, shapeOf);
  return digest(canonical(covered));
}

function shapeOf(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return null;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, shapeOf(item)]));
}

/** The hash covers no secret value, so each is compared with the one at the same place. */
function hasSecrets(current: KubeObject, body: Body, { served: { kind } }: Target): boolean {
  let same = true;
  mapSecrets(body, kind.secret, (value, place) => {
    same &&= isNoOp(
      place.reduce<unknown>((node, name) => (node as JsonObject | undefined)?.[name], current),
      value,
    );
    return value;
  });
  return same;
}

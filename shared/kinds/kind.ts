import { DeclarationError } from "../errors.ts";
import type { Cluster } from "./cluster.ts";
import type { KubeObject } from "./object.ts";

/** Names a Kubernetes kind and carries its type. Its plural and scope come from the API server's discovery. */
export interface Kind<T extends KubeObject = KubeObject> {
  readonly apiVersion: string;
  readonly kind: string;
  /** How much of each object is cached. Live reads always give all of it. */
  readonly projection: "whole" | "metadata";
  /** Dotted paths that never reach NATS, a log or history. `*` stands for every key or list item, or for part of a key. */
  readonly secret: readonly string[];
  /** Set by `inCluster`. */
  readonly cluster?: Cluster;
  /** Names the kind in access reviews while the API server does not serve it. */
  readonly plural?: string;
  /** Never set: it holds the type. */
  readonly object?: T;
}

/** The type of a kind's objects: `ObjectOf<typeof Widget>`. */
export type ObjectOf<K> = K extends Kind<infer T> ? T : never;

/** A kind whose objects may be written with less than they are read with: without the fields that have defaults. */
export interface WritableKind<T extends KubeObject, Input extends KubeObject = T> extends Kind<T> {
  /** Never set: it holds the type. */
  readonly input?: Input;
}

/** The type of a kind's objects before the API server has filled in their defaults. */
export type InputOf<K> = "input" extends keyof K ? NonNullable<K["input" & keyof K]> : ObjectOf<K>;

/**
 * Declares a kind. The type argument describes everything but `apiVersion`, `kind` and `metadata`.
 *
 * @example
 * const Database = defineKind<{ spec: { password: string } }>({
 *   apiVersion: "example.com/v1",
 *   kind: "Database",
 *   secret: ["spec.password"],
 * });
 */
export function defineKind<Body extends object = object>(definition: {
  apiVersion: string;
  kind: string;
  secret?: readonly string[];
  plural?: string;
}): Kind<KubeObject & Body> {
  const { apiVersion, kind, secret = [], plural } = definition;
  if (typeof apiVersion !== "string" || !parseApiVersion(apiVersion)) {
    throw new DeclarationError(`apiVersion must look like "v1" or "example.com/v1", not ${JSON.stringify(apiVersion)}`);
  }
  if (typeof kind !== "string" || !/^[A-Za-z][A-Za-z0-9-]*$/.test(kind)) {
    throw new DeclarationError(`kind must be a name such as "Widget", not ${JSON.stringify(kind)}`);
  }
  const unusable = secret.find(
    (path) => !/^[^.[\]]+(\.[^.[\]]+)*$/.test(path) || /^([^.]*\*[^.]*|metadata|kind|apiVersion)(\.|$)/.test(path),
  );
  if (unusable !== undefined) {
    throw new DeclarationError(
      `${kind}: a secret field is a dotted path outside metadata, such as "spec.users.*.password", not "${unusable}"`,
    );
  }
  // Whoever declares Secret gets the same protection as the built-in kind.
  return apiVersion === "v1" && kind === "Secret"
    ? { apiVersion, kind, projection: "metadata", secret: ["data.*", "stringData.*"] }
    : { apiVersion, kind, projection: "whole", secret, ...(plural && { plural }) };
}

/** The same kind, cached as metadata only: far cheaper for Pods and other large, busy kinds. */
export function metadataOf(kind: Kind): Kind {
  return { ...kind, projection: "metadata" };
}

/** Splits `apps/v1`; the core group is `""`. Gives undefined for text that is no apiVersion. */
export function parseApiVersion(apiVersion: string): { group: string; version: string } | undefined {
  const match = /^(?:([a-z0-9][a-z0-9.-]*)\/)?([a-z0-9][a-z0-9-]*)$/.exec(apiVersion);
  return match?.[2] ? { group: match[1] ?? "", version: match[2] } : undefined;
}

/** `Widget.example.com/v1`, with `@name` in another cluster: for messages, and equal for equal kinds whatever their projection. */
export function formatKind({ apiVersion, kind, cluster }: Pick<Kind, "apiVersion" | "kind" | "cluster">): string {
  return `${kind}${apiVersion.includes("/") ? "." : "/"}${apiVersion}${cluster ? `@${cluster.name}` : ""}`;
}

export function isKind(value: unknown): value is Kind {
  return typeof value === "object" && value !== null && "apiVersion" in value && "projection" in value;
}

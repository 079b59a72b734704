import { hash } from "node:crypto";
import { parseApiVersion, type Cluster, type Key, type Kind } from "../../shared/index.ts";

const LONGEST_TOKEN = 96;
/** Each read needs one several times. */
const watchIds = new WeakMap<Kind, string>();

/** The name of the platform's own cluster in subjects and events. */
export const CLUSTER = "local";

/** A short, stable fingerprint that is safe in names. */
export function digest(text: string, length = 16): string {
  return hash("sha256", text).slice(0, length);
}

/**
 * Makes any text one token of a subject or KV key. Letters, digits and `-` stay, every other byte becomes `_XX`,
 * empty text is `_`, and a long token ends in `=` and a hash.
 */
export function token(text = ""): string {
  const start = text.slice(0, LONGEST_TOKEN + 1);
  const escaped = start.replace(/[^A-Za-z0-9-]+/g, (run) => Buffer.from(run).toString("hex").replace(/../g, "_$&"));
  if (escaped.length > LONGEST_TOKEN) return `${escaped.slice(0, LONGEST_TOKEN - 33)}=${digest(text, 32)}`;
  return escaped || "_";
}

/** Services choose their names for clusters freely, so another cluster's id also says which Secret leads to it. */
export function clusterId(cluster: Cluster | undefined): string {
  return cluster ? `${cluster.name}-${digest(JSON.stringify(cluster.kubeconfig), 12)}` : CLUSTER;
}

/** `cluster.group.version.kind.projection`: everything that tells one watch from another. */
export function watchId(watched: Kind): string {
  let id = watchIds.get(watched);
  if (!id) {
    const { group, version } = parseApiVersion(watched.apiVersion) ?? {};
    id = [clusterId(watched.cluster), group, version, watched.kind, watched.projection]
      .map((part) => token(part))
      .join(".");
    watchIds.set(watched, id);
  }
  return id;
}

/** Adds `.namespace.name` to a prefix. On a watch's id, that gives the id of an object. */
export function withKey(prefix: string, { namespace, name }: Key): string {
  return `${prefix}.${token(namespace)}.${token(name)}`;
}

/** The id of the watch that an object's id begins with. */
export function watchOf(objectId: string): string {
  return objectId.split(".", 5).join(".");
}

/** The name of the kind in the id of a watch or an object. */
export function kindIn(id: string): string {
  return id.split(".")[3] ?? "";
}

import { DeclarationError } from "../errors.ts";
import { isDnsLabel } from "../selectors/names.ts";
import type { WritableKind } from "./kind.ts";
import type { KubeObject } from "./object.ts";

/** Another cluster. Only this reference is passed around: whoever needs the kubeconfig reads it live. */
export interface Cluster {
  readonly name: string;
  /** The Secret in our own cluster that holds a kubeconfig for it. */
  readonly kubeconfig: { readonly namespace: string; readonly name: string; readonly key: string };
}

/**
 * Names another cluster. The key in the Secret is `kubeconfig` unless given.
 *
 * @example
 * const east = defineCluster({ name: "east", kubeconfig: { namespace: "fleet", name: "east" } });
 */
export function defineCluster(definition: {
  name: string;
  kubeconfig: { namespace: string; name: string; key?: string };
}): Cluster {
  const { namespace, name, key = "kubeconfig" } = definition.kubeconfig ?? {};
  const fits = (text: unknown, pattern: RegExp): boolean => typeof text === "string" && pattern.test(text);
  if (!isDnsLabel(definition.name)) {
    throw new DeclarationError(`a cluster's name must be a DNS label, not ${JSON.stringify(definition.name)}`);
  }
  if (!isDnsLabel(namespace) || !fits(name, /^[a-z0-9][a-z0-9.-]{0,252}$/) || !fits(key, /^[\w.-]{1,253}$/)) {
    throw new DeclarationError(`cluster ${definition.name}: "kubeconfig" must be a Secret's { namespace, name, key? }`);
  }
  return { name: definition.name, kubeconfig: { namespace, name, key } };
}

/** The same kind in another cluster. Declare and use it like any other. Without a cluster, it is the kind itself. */
export function inCluster<T extends KubeObject, Input extends KubeObject = T>(
  kind: WritableKind<T, Input>,
  cluster: Cluster | undefined,
): WritableKind<T, Input> {
  return cluster ? { ...kind, cluster: defineCluster(cluster) } : kind;
}

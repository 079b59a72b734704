import type { KubeObject } from "watchbill";

const OURS = "batch.watchbill.dev";

/** On wrapped objects and their pods. */
export const WRAPPER_NAME = "appwrapper.mcad.ibm.com";
export const RESOURCE_NAME = "resourceName";
export const HOLDER_UID = `${OURS}/uid`;
export const HOLDER_SOURCE = `${OURS}/source`;
export const ATTEMPT = `${OURS}/attempt`;

/** On a hub's copy of a wrapper in a member cluster. */
export const IS_DISPATCHED = "IsDispatched";
export const HUB_UID = `${OURS}/hub-uid`;

/** On a plain Job. Its status has no room for ours, so that is an annotation. */
export const QUEUE = `${OURS}/queue`;
export const PRIORITY = `${OURS}/priority`;
export const STATUS = `${OURS}/status`;

/** Annotations: `true` on a workload, or names of nodes on a QuotaSubtree. */
export const HOLD = `${OURS}/hold`;
export const DRAIN = `${OURS}/drain`;

export const TREE = "tree";
export const DEFAULT_LEAF = "default";
export const FINALIZER = `${OURS}/release`;
export const LONGEST_LABEL = 63;

/** For a key that a user chooses, which may be `constructor`. */
export function labelIn(labels: KubeObject["metadata"]["labels"], key: string): string | undefined {
  return labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
}

/** Cuts a name to fit a label, which must end in a letter or digit. */
export function asLabelValue(name: string): string {
  return name.slice(0, LONGEST_LABEL).replace(/[^A-Za-z0-9]+$/, "");
}

export function commaSeparated(text = ""): string[] {
  return text
    .split(",")
    .map((word) => word.trim())
    .filter(Boolean);
}

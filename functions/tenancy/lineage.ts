import type { KubeObject } from "watchbill";
import { LABELS } from "./labels.ts";
import { matchesAny, type Settings } from "./settings.ts";

type Texts = Record<string, string>;

/** Follows an ancestor's name in a label whose value is the distance to it. */
const DEPTH = ".tree.edge-net.io/depth";
/** If it did not flow, a tenant could leave its Pod Security level behind by making a child. */
const POD_SECURITY = "pod-security.kubernetes.io/*";

export function pick(texts: Texts | undefined, isWanted: (key: string) => boolean): Texts {
  return Object.fromEntries(Object.entries(texts ?? {}).filter(([key]) => isWanted(key)));
}

/** The pack's own keys say where a namespace stands, so no setting lets them flow. */
export function isOwnKey(key: string): boolean {
  return /(^|\.)edge-net\.io\//.test(key);
}

/** The labels and annotations that flow from a Tenant to its namespace, and from each namespace to its children. */
export function flowingFrom({ metadata }: KubeObject, settings: Settings): { labels: Texts; annotations: Texts } {
  const flows = (patterns: string[]) => (key: string) =>
    matchesAny(key, patterns) && !isOwnKey(key) && key !== "kubernetes.io/metadata.name";
  return {
    labels: pick(metadata.labels, flows([POD_SECURITY, ...settings.inheritedLabels])),
    annotations: pick(metadata.annotations, flows(settings.inheritedAnnotations)),
  };
}

/** The labels that place a child below its parent and all further ancestors. */
export function lineageBelow({ metadata }: KubeObject, child: string): Texts {
  const above = { ...pick(metadata.labels, (key) => key.endsWith(DEPTH)), [metadata.name + DEPTH]: "0" };
  const distances = Object.entries(above).map(([key, distance]) => [key, String(Number(distance) + 1)] as const);
  return { ...Object.fromEntries(distances), [child + DEPTH]: "0", [LABELS.parent]: metadata.name };
}

/** What `lineageBelow` gave a subtenant, to pass on to its namespace. */
export function lineageOf({ metadata }: KubeObject): Texts {
  return pick(metadata.labels, (key) => key.endsWith(DEPTH) || key === LABELS.parent);
}

/** How many namespaces lie above this one, those of parent tenants included. */
export function depthOf({ metadata }: KubeObject): number {
  return Object.keys(metadata.labels ?? {}).filter((key) => key.endsWith(DEPTH) && key !== metadata.name + DEPTH)
    .length;
}

import type { ContainerPlan } from "watchbill";
import type { Block, ImageBlock, PolicySpec, Survey } from "../kinds.ts";
import type { ComponentName } from "../node-labels.ts";

/** What the components are worked out from. */
export interface Stack {
  spec: PolicySpec;
  survey: Survey;
  namespace: string;
  runtimeClass: string;
  /** Where the node has the driver. */
  driverRoot: string;
}

/** A container as the pack would run it, and the block of the spec that changes it. */
export type Part = ContainerPlan & { image: string; block?: Block };

export interface Component {
  name: ComponentName;
  daemonSet: string;
  /** It prepares the node for NVIDIA's runtime: so it cannot run under that, and it needs the host's processes. */
  preparesNode?: boolean;
  /** Those of a Service named like the DaemonSet. */
  ports?: Record<string, number>;
  /** Throws if the nodes do not say enough. */
  containers(stack: Stack): { init: Part[]; main: Part };
}

/** `image` alone is a whole reference. Otherwise, the parts that a block lacks are those of the default. */
export function referenceOf({ repository, image, version }: ImageBlock = {}, fallback: string): string {
  if (!repository && !version) return image || fallback;
  const [, usualRepository, usualImage, usualVersion = ""] = /^(.*)\/(.*):(.*)$/.exec(fallback) ?? [];
  const tag = version || usualVersion;
  const name = !repository && image?.includes("/") ? image : `${repository || usualRepository}/${image || usualImage}`;
  return `${name}${tag.startsWith("sha256:") ? "@" : ":"}${tag}`;
}

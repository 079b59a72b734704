import { nativeOwnership, type Desired, type KubeObject } from "watchbill";
import type { Terms } from "../budget/ledger.ts";
import type { SubNamespace } from "../kinds.ts";
import { GENERATED, LABELS, NODE_SELECTOR, nodesOfSlice, SHARED_NODES } from "../labels.ts";
import { flowingFrom, lineageBelow } from "../lineage.ts";
import { Refusal } from "../refusal.ts";
import type { Settings } from "../settings.ts";

/** What a SubNamespace's child is to be, whether a workspace or a subtenant. */
export interface Blueprint {
  sub: SubNamespace;
  parent: KubeObject;
  name: string;
  /** The slice that it runs on. */
  slice: string | undefined;
  /** Undefined until the parent has answered. */
  terms: Terms | undefined;
  /** Why no child may be made. One that exists is kept up all the same. */
  obstacle: Refusal | undefined;
}

export interface Progress {
  /** The fields of the status that describe the child. */
  fields: Partial<NonNullable<SubNamespace["status"]>>;
  /** What is still under way, if anything. */
  waiting?: string;
  /** Why there is no child, if that takes a change by someone. */
  refusal?: Refusal;
}

export function nameTaken(blueprint: Blueprint): Progress {
  const taken = new Refusal("NameTaken", "Name is not available. Please choose another one.");
  return withoutChild({ ...blueprint, obstacle: blueprint.obstacle ?? taken });
}

/** Whether a Namespace or Tenant is this SubNamespace's child. Names alone collide too easily. */
export function isChildOf({ metadata }: SubNamespace, child: KubeObject): boolean {
  const controller = nativeOwnership.getController(child);
  const isParent = controller?.kind === "Namespace" && controller.name === metadata.namespace;
  return isParent && child.metadata.labels?.[LABELS.owner] === metadata.name;
}

/** The metadata that both kinds of child get. */
export function childMetadata(
  { sub, parent, name, slice }: Blueprint,
  settings: Settings,
): Desired<KubeObject>["metadata"] {
  const { labels, annotations } = flowingFrom(parent, settings);
  const selector = slice ? nodesOfSlice(slice) : (parent.metadata.annotations?.[NODE_SELECTOR] ?? SHARED_NODES);
  return {
    name,
    labels: { ...labels, ...lineageBelow(parent, name), ...GENERATED, [LABELS.owner]: sub.metadata.name },
    annotations: { ...annotations, [NODE_SELECTOR]: selector },
  };
}

/** With no child, there is nothing that could exceed the terms. */
export function withoutChild({ terms, obstacle }: Blueprint): Progress {
  return { fields: { child: undefined, usage: undefined, acknowledged: terms?.serial }, refusal: obstacle };
}

export function mayCreate({ terms, obstacle }: Blueprint): boolean {
  return !!terms && !terms.isRevoked && !obstacle;
}

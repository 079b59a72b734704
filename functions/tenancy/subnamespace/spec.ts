import type { KubeObject } from "watchbill";
import { checkExpiry } from "../expiry.ts";
import type { SubNamespace } from "../kinds.ts";
import { depthOf } from "../lineage.ts";
import { Refusal } from "../refusal.ts";
import { parseLimits, type Resources } from "../resources.ts";
import type { Settings } from "../settings.ts";

export function modeOf({ spec }: SubNamespace): "workspace" | "subtenant" {
  return spec.subtenant ? "subtenant" : "workspace";
}

export function claimNameOf(sub: SubNamespace): string | undefined {
  return sub.spec[modeOf(sub)]?.sliceclaim || undefined;
}

export function isFederated({ spec }: SubNamespace): boolean {
  return spec.workspace?.scope === "federation";
}

/** Refuses a spec that cannot be acted on. An empty allocation means that it asks for no limits. */
export function parseSpec(sub: SubNamespace): { allocation: Resources } {
  const { workspace, subtenant, expiry } = sub.spec;
  if (!workspace === !subtenant) throw new Refusal("InvalidSpec", "spec: expected one of workspace and subtenant");
  const mode = modeOf(sub);
  const { owner, resourceallocation = {} } = sub.spec[mode] ?? {};
  if ((subtenant || owner) && !owner?.email) {
    throw new Refusal("InvalidSpec", `spec.${mode}.owner.email: expected a user name`);
  }
  checkExpiry(expiry, "spec.expiry");
  return { allocation: parseLimits(resourceallocation, `spec.${mode}.resourceallocation`) };
}

export function checkDepth(parent: KubeObject, { maxDepth }: Settings): void {
  if (depthOf(parent) < maxDepth) return;
  throw new Refusal("TooDeep", `metadata.namespace: a tenant may have at most ${maxDepth} levels of SubNamespaces`);
}

/** EdgeNet's name for the child. The cluster's UID matters only in a federation. */
export function childNameOf(sub: SubNamespace, clusterUid: string): string {
  const { namespace, name } = sub.metadata;
  const stem = isFederated(sub) ? `${clusterUid}-${name}` : name;
  return `${stem}-${adler32(`${namespace}-${stem}`).toString(16)}`;
}

/** The child, as far as the object alone tells. */
export function knownChildOf(sub: SubNamespace): { name: string }[] {
  const name = isFederated(sub) ? sub.status?.child : childNameOf(sub, "");
  return name ? [{ name }] : [];
}

function adler32(text: string): number {
  let [low, high] = [1, 0];
  for (const byte of Buffer.from(text)) {
    low = (low + byte) % 65521;
    high = (high + low) % 65521;
  }
  return high * 65536 + low;
}

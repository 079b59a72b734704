import { structuredPatch } from "diff";
import { stringify } from "yaml";
import type { KubeObject } from "../../../shared/index.ts";
import { canonical } from "../../../shared/json.ts";
import { describe, isWebhookConfiguration, OWNER_LABEL, type Rendered } from "../manifests/objects.ts";
import type { Cluster } from "./cluster.ts";

export interface Difference {
  object: Rendered;
  live?: KubeObject;
  /** Lines to show; none if applying would change nothing. */
  lines: string[];
}

/** What applying would change, as the API server itself works it out. It throws for an object that is someone else's. */
export async function differenceOf(cluster: Cluster, object: Rendered): Promise<Difference> {
  const live = await cluster.get(object);
  if (!live) return { object, lines: [`+ ${describe(object)}`] };
  const [holder, owner] = [live, object].map(({ metadata }) => metadata.labels?.[OWNER_LABEL]);
  if (holder && holder !== owner) throw new Error(`${describe(object)} belongs to the service ${holder}`);
  // With our label it would later be deleted. A namespace never is, and `watchbill run` makes webhook configurations too.
  if (owner && !holder && object.kind !== "Namespace" && !isWebhookConfiguration(object)) {
    throw new Error(
      `${describe(object)} is not Watchbill's; delete it, or hand it over with the label ${OWNER_LABEL}=${owner}`,
    );
  }
  if (live.metadata.deletionTimestamp)
    throw new Error(`${describe(object)} is being deleted; try again when it has gone`);
  const applied = await cluster.apply(object, { dryRun: true });
  return { object, live, lines: changedLines(describe(object), comparable(live), comparable(applied)) };
}

/** A role that also keeps the rules which it has now, for the pods that are yet to be replaced. */
export function widened({ object, live }: Difference): Rendered {
  if (!live || !["Role", "ClusterRole"].includes(object.kind)) return object;
  const rules = [object, live].flatMap((role) => (role as { rules?: object[] | null }).rules ?? []);
  return { ...object, rules: [...new Map(rules.map((rule) => [canonical(rule), rule])).values()] };
}

export function changedLines(title: string, before: unknown, after: unknown): string[] {
  const text = (value: unknown): string => stringify(value, { sortMapEntries: true, lineWidth: 0 });
  const { hunks } = structuredPatch("", "", text(before), text(after), "", "", { context: 2 });
  const lines = hunks.flatMap((hunk, position) => [...(position > 0 ? ["  …"] : []), ...hunk.lines]);
  return lines.length > 0 ? [`~ ${title}`, ...lines.map((line) => `    ${line}`)] : [];
}

/** Without what changes by itself, as the token in a webhook's path does, between the two reads. */
function comparable({ metadata: { labels, annotations = {} }, ...rest }: KubeObject): object {
  const settled = isWebhookConfiguration(rest)
    ? {}
    : { ...rest, annotations: { ...annotations, "deployment.kubernetes.io/revision": undefined } };
  return { ...settled, labels, status: undefined };
}

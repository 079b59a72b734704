import { defineIndex, Pod, type Context, type Index, type KubeObject, type LabelSelector } from "watchbill";
import { hasEnded } from "../demand/pod-request.ts";
import type { PodCounts, PodObject, PodTemplate } from "../kinds.ts";
import { ATTEMPT, HOLDER_SOURCE, HOLDER_UID, WRAPPER_NAME } from "../labels.ts";
import type { SourceId } from "../sources.ts";
import type { Docket } from "./docket.ts";

/** Files a source's pods under their holder's UID, and those that have only MCAD's label under its namespace and name. */
export function podIndex(source: SourceId): Index<PodObject> {
  return defineIndex(Pod, "holder", ({ metadata: { namespace, labels = {} } }) => {
    const { [HOLDER_UID]: uid, [WRAPPER_NAME]: name } = labels;
    if (uid) return labels[HOLDER_SOURCE] === source || !labels[HOLDER_SOURCE] ? [`${namespace}/${uid}`] : [];
    return name ? [`${namespace}/${name}`] : [];
  });
}

/** The pods of the present attempt, from the cache. */
export async function podsOf({ ctx, source, object, status }: Docket): Promise<PodObject[]> {
  const { namespace, uid, name } = object.metadata;
  const found = await Promise.all(
    [uid, ...(source.isWrapper ? [name] : [])].map((id) => ctx.lookup(podIndex(source.id), `${namespace}/${id}`)),
  );
  return found.flat().filter(({ metadata }) => Number(metadata.labels?.[ATTEMPT] ?? status.attempt) === status.attempt);
}

export function selectorsOf({ source, object: { metadata } }: Docket): LabelSelector[] {
  const byName = {
    matchLabels: { [WRAPPER_NAME]: metadata.name },
    matchExpressions: [{ key: HOLDER_UID, operator: "DoesNotExist" }],
  };
  return [{ matchLabels: { [HOLDER_UID]: metadata.uid } }, ...(source.isWrapper ? [byName] : [])];
}

/** Asks the API server, since a release must rest on proof. */
export async function livePods(ctx: Context, selectors: LabelSelector[]): Promise<PodObject[]> {
  const { namespace } = ctx.key;
  return (await Promise.all(selectors.map((selector) => ctx.list(Pod, { namespace, selector, live: true })))).flat();
}

export function anyRunning(pods: readonly PodObject[]): boolean {
  return !pods.every(hasEnded);
}

export function countPods(pods: readonly PodObject[]): Required<PodCounts> {
  const count = (phase: string): number => pods.filter(({ status }) => (status?.phase ?? "Pending") === phase).length;
  return {
    pending: count("Pending"),
    running: count("Running"),
    Succeeded: count("Succeeded"),
    failed: count("Failed"),
  };
}

/** What ties an object or a pod to its holder, and to one attempt. */
export function holderLabels(source: SourceId, { metadata }: KubeObject, attempt = 0): Record<string, string> {
  return { [HOLDER_UID]: metadata.uid, [HOLDER_SOURCE]: source, [ATTEMPT]: String(attempt) };
}

/** Edits the template. Its own selector wins. */
export function restrictToNodes({ spec }: PodTemplate, nodeSelector: Record<string, string> | undefined): void {
  if (nodeSelector) spec.nodeSelector = { ...nodeSelector, ...spec.nodeSelector };
}

import { compileSelector, type KubeObject, type LabelSelector } from "../../shared/index.ts";
import type { CloudEvent } from "../events/cloud-event.ts";
import { CREATED, DELETED, type ObjectEvent } from "../events/object-event.ts";
import { digest } from "../nats/subjects.ts";

export interface SourceOptions {
  mode: "resource" | "ref";
  /** The API server's URL. */
  server: URL;
  selector?: LabelSelector;
}

export interface SourceEvent extends CloudEvent<string, object> {
  kind: string;
  apiversion: string;
  name: string;
  namespace: string;
}

/** The event as Knative's ApiServerSource would send it, with the quirks of its `subject`. */
export function asApiServerSource(event: ObjectEvent, { mode, server, selector }: SourceOptions): SourceEvent {
  const { kind, apiversion, name, namespace = "", time } = event;
  const [verb, object] = seenThrough(selector, event);
  const reference = { kind, namespace: namespace || undefined, name: object.metadata.name, apiVersion: apiversion };
  return {
    specversion: "1.0",
    id: uuidOf(event.id),
    // In a cluster, client-go spells out even the default port.
    source: `${server.protocol}//${server.hostname}:${server.port || (server.protocol === "https:" ? 443 : 80)}`,
    type: `dev.knative.apiserver.${mode}.${verb}`,
    subject: `/apis/${apiversion}/namespaces/${namespace}/${knativePlural(kind)}/${name}`,
    time,
    traceparent: event.traceparent,
    kind,
    apiversion,
    name,
    namespace,
    data: mode === "resource" ? object : reference,
  };
}

/** To a watch with a selector, an object that enters it is added, and one that leaves it is deleted as it last was. */
function seenThrough(selector: LabelSelector | undefined, event: ObjectEvent): [verb: string, KubeObject] {
  const { object, previous } = event.data;
  if (!previous) return [event.type === CREATED ? "add" : event.type === DELETED ? "delete" : "update", object];
  const matches = compileSelector(selector ?? "");
  if (matches(object.metadata.labels)) return [matches(previous.metadata.labels) ? "update" : "add", object];
  return ["delete", { ...previous, metadata: { ...previous.metadata, resourceVersion: event.resourceversion } }];
}

/** Not `pluralOf`: consumers filter on what ApiServerSource makes of a kind, such as `gatewaies`. */
function knativePlural(kind: string): string {
  const singular = kind.toLowerCase();
  if (singular.endsWith("endpoints")) return singular;
  return singular.endsWith("s") ? `${singular}es` : `${singular.replace(/y$/, "ie")}s`;
}

/** Looks as random as the original's, but is the same each time that an event is repeated. */
function uuidOf(id: string): string {
  return digest(id, 30).replace(/^(.{8})(.{4})(.{3})(.{3})/, "$1-$2-4$3-8$4-");
}

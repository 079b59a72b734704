import { formatKind, type Key, type KubeObject } from "../../shared/index.ts";
import type { Attributes, SpanEnd, SpanStart, TraceContext } from "./tracing.ts";

// Every span that Watchbill makes is described here, so that what can reach a collector is seen in one place.

const MOST_LINKS = 32;

function about({ namespace, name }: Partial<Key>): Attributes {
  return { "k8s.namespace.name": namespace, "watchbill.key": name };
}

function verbOf(eventType: string): string {
  return eventType.slice(eventType.lastIndexOf(".") + 1);
}

export function eventSpan(id: string, type: string, object: KubeObject): SpanStart {
  const attributes = { ...about(object.metadata), "cloudevents.event_id": id, "cloudevents.event_type": type };
  return { name: `${verbOf(type)} ${formatKind(object)}`, kind: "producer", attributes };
}

/** A run that serves several events belongs to the latest, and is linked to the others. */
export function runSpan(request: { id: string; function: string; key: Key }, causes: object[]): SpanStart {
  const links = (causes as TraceContext[]).filter(({ traceparent }) => traceparent).slice(-MOST_LINKS);
  const attributes = { ...about(request.key), "faas.name": request.function, "faas.invocation_id": request.id };
  return { name: `run ${request.function}`, kind: "consumer", attributes, parent: links.pop(), links };
}

export function admissionSpan(fn: string, review: { uid: string; key: Partial<Key> }, parent: object): SpanStart {
  const attributes = { ...about(review.key), "faas.name": fn, "faas.invocation_id": review.uid };
  return { name: `admit ${fn}`, kind: "server", attributes, parent };
}

export function deliverySpan(sink: string, event: { id: string; type: string } & TraceContext): SpanStart {
  const { id, type } = event;
  const attributes = { ...about(event as object), "faas.name": sink, "cloudevents.event_id": id };
  return {
    name: `deliver ${sink}`,
    kind: "consumer",
    attributes: { ...attributes, "cloudevents.event_type": type },
    parent: event,
  };
}

/** A function's own process takes a call. */
export function servingSpan(fn: string, parent: object): SpanStart {
  return { name: `serve ${fn}`, kind: "server", attributes: { "faas.name": fn }, parent };
}

/** A query is never recorded, and a path only for the API server: that of a webhook is often its password. */
export function requestSpan(method: string, { hostname, port }: URL, path?: string): SpanStart {
  const attributes = {
    "http.request.method": method,
    "server.address": hostname,
    "server.port": Number(port) || undefined,
    "url.path": path,
  };
  return { name: method, kind: "client", attributes, parent: "current" };
}

export function answered({ statusCode }: { statusCode: number }): SpanEnd {
  return {
    attributes: { "http.response.status_code": statusCode },
    failure: statusCode >= 400 ? String(statusCode) : undefined,
  };
}

/** Of a run, a verdict or a delivery. */
export function concluded({ outcome }: { outcome: string }): SpanEnd {
  const failed = ["error", "terminal", "timeout", "failed"].includes(outcome);
  return { attributes: { "watchbill.outcome": outcome }, failure: failed ? outcome : undefined };
}

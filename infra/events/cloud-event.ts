import type { Headers } from "../nats/bus.ts";

/** The CloudEvents 1.0 attributes that all our events have. */
export interface CloudEvent<Type extends string, Data> {
  specversion: "1.0";
  id: string;
  source: string;
  type: Type;
  time: string;
  subject?: string;
  /** Set while tracing is on. */
  traceparent?: string;
  data: Data;
}

/** Marks a NATS message as a CloudEvent in structured mode. */
export const STRUCTURED: Headers = { "Content-Type": "application/cloudevents+json" };

/** Room in a message for its headers and attributes, those that the audit log adds included. */
export const ENVELOPE_BYTES = 8192;

export function cloudEvent<Type extends string, Data>(
  type: Type,
  source: string,
  id: string,
  data: Data,
): CloudEvent<Type, Data> {
  return { specversion: "1.0", id, source, type, time: new Date().toISOString(), data };
}

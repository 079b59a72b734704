import type { Logger } from "./telemetry.ts";

/** W3C Trace Context, as HTTP headers and as attributes of a CloudEvent. */
export interface TraceContext {
  traceparent?: string;
  tracestate?: string;
}

/** Only names, ids and outcomes belong here: any other text, that of an error above all, may hold a secret. */
export type Attributes = Record<string, string | number | boolean | undefined>;

export interface SpanStart {
  name: string;
  kind: "server" | "client" | "producer" | "consumer";
  attributes: Attributes;
  /** Without it, the span begins a trace. `"current"` makes no span unless the caller is within one. */
  parent?: TraceContext | "current";
  links?: TraceContext[];
}

export interface SpanEnd {
  attributes?: Attributes;
  /** A word or code that marks the span as failed. */
  failure?: string;
}

export interface Tracer {
  trace<T>(start: SpanStart, work: () => Promise<T>, end?: (result: T) => SpanEnd): Promise<T>;
  current(): TraceContext;
  stop(): Promise<void>;
}

let tracer: Tracer | undefined;

/** Loads the OpenTelemetry SDK, but only if the standard variables ask for traces. As it specifies, it never throws. */
export async function startTracing(serviceName: string, log: Logger): Promise<void> {
  const setting = (name: string): string => process.env[`OTEL_${name}`]?.trim().toLowerCase() ?? "";
  const otlp = (name: string): string => setting(`EXPORTER_OTLP_TRACES_${name}`) || setting(`EXPORTER_OTLP_${name}`);
  const exporter = setting("TRACES_EXPORTER") || (otlp("ENDPOINT") ? "otlp" : "none");
  if (exporter === "none" || setting("SDK_DISABLED") === "true") return;
  const protocol = otlp("PROTOCOL") || "http/protobuf";
  if (!/(^|,)\s*otlp\s*(,|$)/.test(exporter) || (protocol !== "http/protobuf" && protocol !== "http/json")) {
    return log.warn(
      { exporter, protocol },
      "tracing is off: it needs the exporter otlp, with http/protobuf or http/json",
    );
  }
  tracer = await (await import("./tracing-sdk.ts")).createTracer(serviceName, protocol, log);
}

/** Sends the spans that are still waiting. */
export async function stopTracing(): Promise<void> {
  await tracer?.stop();
}

/** Does the work within a span. While tracing is off it only does the work, and calls neither `start` nor `end`. */
export function traced<T>(start: () => SpanStart, work: () => Promise<T>, end?: (result: T) => SpanEnd): Promise<T> {
  return tracer ? tracer.trace(start(), work, end) : work();
}

/** Records a moment as the root of a new trace, and gives its `traceparent`. */
export function beginTrace(start: () => SpanStart): string | undefined {
  let traceparent: string | undefined;
  void tracer?.trace(start(), async () => (traceparent = traceContext()?.traceparent));
  return traceparent;
}

/** What carries the caller's span to another process. */
export function traceContext(): TraceContext | undefined {
  return tracer?.current();
}

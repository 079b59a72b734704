import {
  context,
  defaultTextMapGetter,
  propagation,
  ROOT_CONTEXT,
  SpanKind,
  SpanStatusCode,
  trace,
  type Context,
} from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { setGlobalErrorHandler, W3CTraceContextPropagator } from "@opentelemetry/core";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { hostname } from "node:os";
import { messageOf } from "../../shared/index.ts";
import { pause } from "../loops/waiting.ts";
import type { Logger } from "./telemetry.ts";
import type { SpanEnd, TraceContext, Tracer } from "./tracing.ts";

const FLUSH_WITHIN_MS = 2000;
const KINDS = {
  server: SpanKind.SERVER,
  client: SpanKind.CLIENT,
  producer: SpanKind.PRODUCER,
  consumer: SpanKind.CONSUMER,
};

/** The SDK reads the other OTEL_* variables itself. It is registered globally, so a function's own spans nest. */
export async function createTracer(
  serviceName: string,
  protocol: "http/protobuf" | "http/json",
  log: Logger,
): Promise<Tracer> {
  const { OTLPTraceExporter } = await (protocol === "http/json"
    ? import("@opentelemetry/exporter-trace-otlp-http")
    : import("@opentelemetry/exporter-trace-otlp-proto"));
  const own = { "service.name": serviceName, "service.instance.id": `${hostname()}-${process.pid}` };
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes(own))
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  const propagator = new W3CTraceContextPropagator();
  const warn = (error: unknown): void => log.warn({ error: messageOf(error) }, "could not export spans");
  setGlobalErrorHandler(warn);
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  propagation.setGlobalPropagator(propagator);
  trace.setGlobalTracerProvider(provider);
  const tracer = provider.getTracer("watchbill");
  const extract = (carrier: TraceContext = {}): Context =>
    propagator.extract(ROOT_CONTEXT, carrier, defaultTextMapGetter);

  return {
    trace({ name, kind, attributes, parent, links = [] }, work, end) {
      // A loop that some run happened to start keeps that run's context for good, but its span has ended.
      if (parent === "current" && !trace.getActiveSpan()?.isRecording()) return work();
      const options = {
        kind: KINDS[kind],
        attributes,
        links: links.flatMap((link) => trace.getSpanContext(extract(link)) ?? []).map((each) => ({ context: each })),
      };
      return tracer.startActiveSpan(
        name,
        options,
        parent === "current" ? context.active() : extract(parent),
        (span) => {
          const finish = ({ attributes: more, failure }: SpanEnd = {}): void => {
            span.setAttributes({ ...more, "error.type": failure });
            if (failure) span.setStatus({ code: SpanStatusCode.ERROR });
            span.end();
          };
          return work().then(
            (result) => (finish(end?.(result)), result),
            (error: unknown) => {
              finish({ failure: error instanceof Error ? error.constructor.name : "_OTHER" });
              throw error;
            },
          );
        },
      );
    },
    current() {
      const carrier: TraceContext = {};
      propagation.inject(context.active(), carrier);
      return carrier;
    },
    async stop() {
      const flushed = new AbortController();
      void provider
        .shutdown()
        .catch(warn)
        .then(() => flushed.abort());
      await pause(FLUSH_WITHIN_MS, flushed.signal);
    },
  };
}

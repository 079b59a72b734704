import type { Series } from "../opensearch/bootstrap.ts";
import type { RolloverTemplate } from "../opensearch/indices.ts";

export const PIPELINE = "opni-ingest-pipeline";
export const PROCESSORS = [{ "opni-logging-processor": {} }, { opnipre: {} }];
export const SERVICE_MAP = "otel-v1-apm-service-map";

const typed = (type: string, names: string[], more?: object): object =>
  Object.fromEntries(names.map((name) => [name, { type, ...more }]));
const keywords = (longest: number, ...names: string[]): object => typed("keyword", names, { ignore_above: longest });
const keywordsBelow = (path: string): object => ({ path_match: `${path}.*`, mapping: { type: "keyword" } });

export const LOGS: Series & RolloverTemplate = {
  prefix: "logs-v0.5.4",
  pattern: "logs-v0.5.4*",
  older: ["logs-v0.1.3*", "logs-v0.5.1*"],
  alias: "logs",
  policy: "log-policy",
  pipeline: PIPELINE,
  mappings: {
    properties: {
      ...typed("date", ["timestamp", "time"]),
      ...typed("text", ["log", "masked_log"]),
      ...typed("keyword", ["log_type", "kubernetes_component", "cluster_id", "anomaly_level"]),
    },
  },
};

const ending = { endTime: { type: "date_nanos" }, durationInNanos: { type: "long" } };

export const SPANS: Series & RolloverTemplate = {
  prefix: "otel-v1-apm-span",
  pattern: "otel-v1-apm-span*",
  alias: "otel-v1-apm-span",
  policy: "tracing-policy",
  mappings: {
    date_detection: false,
    dynamic_templates: [
      { resource_attributes_map: keywordsBelow("resource.attributes") },
      { span_attributes_map: keywordsBelow("span.attributes") },
    ],
    properties: {
      ...typed("keyword", ["cluster_id", "serviceName"]),
      ...keywords(256, "traceId", "spanId", "parentSpanId"),
      ...keywords(1024, "name", "traceGroup"),
      ...keywords(128, "kind"),
      ...ending,
      startTime: { type: "date_nanos" },
      status: { properties: { code: { type: "integer" }, message: { type: "keyword" } } },
      traceGroupFields: { properties: { ...ending, statusCode: { type: "integer" } } },
      events: { type: "nested", properties: { time: { type: "date_nanos" } } },
      links: { type: "nested" },
    },
  },
};

const endpoint = { properties: keywords(1024, "domain", "resource") };

export const SERVICE_MAP_MAPPINGS = {
  date_detection: false,
  dynamic_templates: [
    { strings_as_keyword: { match_mapping_type: "string", mapping: { type: "keyword", ignore_above: 1024 } } },
  ],
  properties: {
    cluster_id: { type: "keyword" },
    ...keywords(1024, "hashId", "serviceName", "kind", "traceGroupName"),
    destination: endpoint,
    target: endpoint,
  },
};

export const SHIPPING_RIGHTS = {
  cluster_permissions: ["cluster_composite_ops", "cluster_monitor"],
  index_permissions: [
    {
      index_patterns: ["logs*", SERVICE_MAP, SPANS.pattern],
      allowed_actions: ["index", "indices:admin/get", "indices:admin/mapping/put"],
    },
  ],
};

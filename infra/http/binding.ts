import type { IncomingHttpHeaders } from "node:http";
import type { CloudEvent } from "../events/cloud-event.ts";
import { Refusal } from "./refusal.ts";

const STRUCTURED_TYPE = "application/cloudevents+json";
const REQUIRED = ["id", "source", "type"];
const OPTIONAL = ["subject", "time", "traceparent"];

export type AnyEvent<Data = unknown> = CloudEvent<string, Data>;
export type Mode = "binary" | "structured";

export interface HttpMessage {
  headers: Record<string, string>;
  body: Buffer;
}

/** A CloudEvent with JSON data, in the HTTP binding. Attributes that are undefined are left out. */
export function toHttp(event: AnyEvent, mode: Mode = "binary"): HttpMessage {
  if (mode === "structured") {
    return { headers: { "content-type": STRUCTURED_TYPE }, body: Buffer.from(JSON.stringify(event)) };
  }
  const { data, ...attributes } = event;
  const headers: Record<string, string> = { "content-type": "application/json" };
  for (const [name, value] of Object.entries<string | undefined>(attributes)) {
    if (value === undefined || name === "datacontenttype") continue;
    headers[`ce-${name}`] = String(value).replace(/[^!#$&-~]+/g, (run) =>
      Buffer.from(run).toString("hex").toUpperCase().replace(/../g, "%$&"),
    );
  }
  return { headers, body: Buffer.from(JSON.stringify(data)) };
}

/** Reads either mode. What is no CloudEvent with JSON data is a Refusal, which never quotes the body. */
export function fromHttp(headers: IncomingHttpHeaders, body: Buffer): AnyEvent {
  const contentType = headers["content-type"]?.toLowerCase() ?? "";
  const isStructured = contentType.startsWith("application/cloudevents");
  if (isStructured && !contentType.startsWith(STRUCTURED_TYPE)) {
    throw new Refusal(415, `expected ${STRUCTURED_TYPE}, or binary mode`);
  }
  const parsed = parseJson(body);
  const event = (isStructured ? parsed : { ...attributesOf(headers), data: parsed }) as Record<string, unknown> | null;
  if (event?.specversion !== "1.0") throw new Refusal(400, "expected a CloudEvent with specversion 1.0");
  const missing = REQUIRED.find((name) => !event[name] || typeof event[name] !== "string");
  if (missing) throw new Refusal(400, `the CloudEvent has no ${missing}`);
  const mistyped = OPTIONAL.find((name) => typeof (event[name] ?? "") !== "string");
  if (mistyped) throw new Refusal(400, `the CloudEvent's ${mistyped} is not text`);
  return event as unknown as AnyEvent;
}

export function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(body.toString());
  } catch {
    throw new Refusal(400, "the body is not JSON");
  }
}

function attributesOf(headers: IncomingHttpHeaders): Record<string, string> {
  const attributes: Record<string, string> = {};
  for (const [name, value] of Object.entries(headers)) {
    if (!name.startsWith("ce-")) continue;
    const text = String(value);
    try {
      attributes[name.slice(3)] = decodeURIComponent(/^"(.*)"$/.exec(text)?.[1]?.replace(/\\(.)/g, "$1") ?? text);
    } catch {
      throw new Refusal(400, `the header ${name} is not percent-encoded UTF-8`);
    }
  }
  return attributes;
}

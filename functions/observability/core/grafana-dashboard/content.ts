import { createHash } from "node:crypto";
import { ConfigMap, TerminalError, type Context, type RunReport, type StatusOf } from "watchbill";
import { namespaceOf } from "../../children.ts";
import type { SecretKeyRef } from "../../nats.ts";
import type { GrafanaDashboard } from "../grafana/kinds.ts";
import { download, unzipped } from "./download.ts";
import type { Settings } from "./settings.ts";

/** A dashboard as Grafana takes it. */
export interface Model extends Record<string, unknown> {
  id: null;
  uid: string;
  title: string;
}

type Spec = GrafanaDashboard["spec"];

export function unsupportedIn(spec: Spec): string[] {
  const optional = (["configMapRef", "gzipConfigMapRef"] as const).filter((field) => spec[field]?.optional);
  return [...jsonnetFields(spec), ...optional.map((field) => `spec.${field}.optional`)];
}

function jsonnetFields({ jsonnet, url = "" }: Spec): string[] {
  const isJsonnet = /\.(jsonnet|grafonnet)$/i.test(url.replace(/[?#].*/s, ""));
  return [...(jsonnet ? ["spec.jsonnet"] : []), ...(isJsonnet ? ["spec.url"] : [])];
}

/** The first source that works. Those that failed before it are reported. */
export async function resolveModel(
  ctx: Context<Settings>,
  dashboard: GrafanaDashboard,
  report: RunReport<StatusOf<GrafanaDashboard>>,
  defaultCacheDuration: string | undefined,
): Promise<Model> {
  const { spec } = dashboard;
  const { url, grafanaCom, configMapRef, gzipConfigMapRef, gzipJson, json } = spec;
  if (url && grafanaCom) throw new TerminalError("expected one of spec.url and spec.grafanaCom, not both");
  const parse = (text: string): Model => modelOf(dashboard, text);
  const keepFor = spec.contentCacheDuration ?? defaultCacheDuration;
  const remote = (): Promise<Model> => download(ctx, dashboard, report, { keepFor, parse });
  const sources = {
    grafanaCom: grafanaCom && remote,
    url: url && !jsonnetFields(spec).includes("spec.url") && remote,
    configMapRef: configMapRef && (async () => parse(await valueIn(ctx, configMapRef, "data"))),
    gzipConfigMapRef:
      gzipConfigMapRef && (async () => parse(await unzipped(await valueIn(ctx, gzipConfigMapRef, "binaryData")))),
    gzipJson: gzipJson && (async () => parse(await unzipped(gzipJson))),
    json: json && (async () => parse(json)),
  };
  const failures: string[] = [];
  for (const [field, read] of Object.entries(sources)) {
    const model = read && (await read().catch((error: Error) => void failures.push(`spec.${field}: ${error.message}`)));
    if (!model) continue;
    for (const failure of failures) report.failed(failure);
    return model;
  }
  throw new TerminalError(failures.join("; ") || "the dashboard has no content that is supported");
}

async function valueIn(ctx: Context, { name, key }: SecretKeyRef, field: "data" | "binaryData"): Promise<string> {
  const configMap = await ctx.get(ConfigMap, name);
  const value = configMap?.[field]?.[key];
  if (typeof value === "string") return value;
  throw new Error(configMap ? `ConfigMap ${name} has no "${key}" in ${field}` : `there is no ConfigMap ${name}`);
}

function modelOf(dashboard: GrafanaDashboard, text: string): Model {
  const names = new Map(dashboard.spec.datasources?.map((entry) => [entry.inputName, entry.datasourceName]));
  const filled = text
    .replace(/^\ufeff/, "")
    .replace(/\$\{([^${}]+)\}/g, (input, name: string) =>
      names.has(name) ? JSON.stringify(names.get(name)).slice(1, -1) : input,
    );
  let parsed: Partial<Model> | null;
  try {
    parsed = JSON.parse(filled) as typeof parsed;
  } catch (error) {
    // The parser's own message quotes the text, which may have come from a private address.
    const position = /at position \d+/.exec((error as Error).message);
    throw new Error(`expected JSON${position ? ` ${position[0]}` : ""}`, { cause: error });
  }
  if (typeof parsed?.title !== "string" || !parsed.title.trim()) throw new Error("expected a dashboard with a title");
  const uid =
    parsed.uid ||
    createHash("sha1")
      .update(namespaceOf(dashboard) + dashboard.metadata.name)
      .digest("hex");
  if (typeof uid !== "string" || !/^[\w-]{1,40}$/.test(uid)) {
    throw new Error("expected a uid of at most 40 letters, digits, hyphens and underscores");
  }
  return { ...parsed, id: null, uid, title: parsed.title.trim() };
}

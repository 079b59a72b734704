import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { request, type RequestOptions } from "node:https";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { defineKind, LimitRange, mutator, validator, type AdmissionFunction } from "../../shared/index.ts";
import type { VerdictEvent } from "../../infra/admission/verdict-log.ts";
import { openApi } from "../../infra/kube/open.ts";
import { choosePort } from "../../infra/local/ports.ts";
import { createController } from "../../infra/loops/waiting.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { createTelemetry } from "../../infra/telemetry/telemetry.ts";
import { runWebhook, type WebhookOptions } from "../../infra/webhook/webhook.ts";
import { OVER_HTTP, serveFunctions } from "../support/calls.ts";
import { startTestCluster, type TestCluster, type TestClusterOptions } from "../support/cluster.ts";
import { connectKube, Widget, type Kube } from "../support/kube.ts";
import { readHistory } from "../support/streams.ts";

interface Registered {
  webhooks: { name: string; rules: { resources: string[] }[]; clientConfig: { url: string; caBundle: string } }[];
}

const apiVersion = "admissionregistration.k8s.io/v1";
export const Validating = defineKind<Registered>({ apiVersion, kind: "ValidatingWebhookConfiguration" });
export const Mutating = defineKind<Registered>({ apiVersion, kind: "MutatingWebhookConfiguration" });

export let cluster: TestCluster;
export let kube: Kube;
let serial = 0;

/** Gives the file one cluster, which serves Widgets. */
export function useCluster(options?: TestClusterOptions | (() => Promise<TestClusterOptions>)) {
  beforeAll(async () => {
    cluster = await startTestCluster(typeof options === "function" ? await options() : options);
    kube = await connectKube(cluster.kubeconfig);
    await kube.define(Widget);
  });
  afterAll(async () => {
    await kube?.close();
    await cluster?.stop();
  });
}

export const unique = (prefix: string) => `${prefix}-${++serial}`;
export const newPort = () => choosePort(cluster.directory, unique("webhook"));
export const newUrl = async () => new URL(`https://127.0.0.1:${await newPort()}`);

/** "allowed", or what the API server said. */
export const outcomeOf = (write: Promise<unknown>) =>
  write.then(
    () => "allowed",
    (error: Error) => error.message,
  );

export const createWidget = (message = "hello", name = unique("widget")) =>
  outcomeOf(kube.create(Widget, name, { spec: { message } }));

export function dryRun(path: string, object: object) {
  return outcomeOf(kube.api.text({ method: "POST", path, query: { dryRun: "All" }, body: JSON.stringify(object) }));
}

/** Denies Widgets whose message is "bad". */
export const strict = validator({
  for: Widget,
  validate: ({ object }, ctx) => (object.spec.message === "bad" ? ctx.deny("bad widget") : undefined),
});

export interface TestWebhook extends Partial<Omit<WebhookOptions, "service">> {
  name?: string;
  version?: string;
  timeoutMs?: number;
  namespaces?: string[];
}

/** Runs a webhook in this process until the test ends, and waits until the API server calls it. */
export async function startWebhook(functions: Record<string, AdmissionFunction>, options: TestWebhook = {}) {
  const webhook = await launchWebhook(functions, options);
  await expect.poll(webhook.problems).toEqual([]);
  await webhook.registered();
  return webhook;
}

export async function launchWebhook(functions: Record<string, AdmissionFunction>, options: TestWebhook = {}) {
  const { name = unique("test"), version = "1", timeoutMs = 10_000, namespaces, ...rest } = options;
  const url = options.url ?? (await newUrl());
  const lines: string[] = [];
  const telemetry = createTelemetry("debug", { write: (line) => void lines.push(line) });
  const api = await openApi(cluster.kubeconfig, telemetry.metrics);
  const bus = options.bus ?? Bus.connect(cluster.natsUrl);
  const types = [...new Set(Object.values(functions).map(({ type }) => type))];
  const all = { ...functions, ...Object.fromEntries(types.map((type) => [`${type}-canary`, canary(type, name)])) };
  const admission = Object.entries(all).map(([fn, definition]) => {
    return { name: fn, definition, version, timeoutMs, settings: {}, concurrency: 1 };
  });
  const service = { name, namespaces, functions: [], admission, sinks: [] };
  const over = createController();
  const served = OVER_HTTP ? await serveFunctions({ ...cluster, service, api, telemetry }, over.signal) : undefined;
  const done = runWebhook({ ...rest, remotes: served?.remotes, api, bus, telemetry, service, url }, over.signal);
  const stop = async () => {
    over.abort();
    await done;
  };
  onTestFinished(async () => {
    await stop();
    await served?.close();
    await api.close();
    await (await bus)?.close();
  });

  return {
    name,
    url,
    api,
    lines,
    telemetry,
    stop,
    problems: () => telemetry.health.problems(),
    async registered() {
      const path = `/api/v1/namespaces/${namespaces?.[0] ?? "default"}/limitranges`;
      for (const type of types) {
        const object = { metadata: { name: "canary", labels: { [name]: type } } };
        await expect.poll(() => dryRun(path, object)).toContain("the canary sings");
      }
    },
  };
}

/** Shows when the API server has taken up a configuration. */
function canary(type: AdmissionFunction["type"], service: string) {
  const validate: AdmissionFunction["judge"] = (_, ctx) => ctx.deny("the canary sings");
  const declaration = { for: LimitRange, selector: `${service}=${type}`, validate, mutate: validate };
  return type === "validator" ? validator(declaration) : mutator(declaration);
}

export const configurationOf = (service: string) => kube.get(Validating, `watchbill-${service}`);

/** Where the API server calls a validator, token included. */
export async function addressOf(service: string, fn: string) {
  const { webhooks } = (await configurationOf(service))!;
  const { url, caBundle } = webhooks.find(({ name }) => name.startsWith(`${fn}.`))!.clientConfig;
  return { url, ca: Buffer.from(caBundle, "base64").toString() };
}

export function reviewOf(object: unknown, overrides: object = {}) {
  const request = { uid: "1", operation: "CREATE", userInfo: { username: "direct" }, object, ...overrides };
  return JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });
}

export const WIDGET = { apiVersion: Widget.apiVersion, kind: "Widget", metadata: { name: "w" }, spec: { message: "" } };

/** Calls the webhook without the API server. */
export async function call({ url, ...options }: RequestOptions & { url: string }, body = reviewOf(WIDGET)) {
  const sent = request(url, { method: "POST", ...options }).on("error", () => {});
  const [response] = (await once(sent.end(body), "response")) as [IncomingMessage];
  return { status: response.statusCode, text: await text(response) };
}

export async function verdictsOf(service: string) {
  const records = await readHistory(cluster.natsUrl, "verdict.>");
  return records
    .map((record) => record.json<VerdictEvent>().data)
    .filter((verdict) => verdict.service === service && !verdict.function.endsWith("-canary"));
}

/** Keeps asking for a good and a bad Widget in dry runs, and notes every answer but the right one. */
export function steadyLoad(writers = 3) {
  const path = "/apis/bench.example.com/v1/namespaces/default/widgets";
  const wrong: string[] = [];
  let rounds = 0;
  let running = true;
  const done = Promise.all(
    Array.from({ length: writers }, async () => {
      for (; running; rounds++) {
        const good = await dryRun(path, { ...WIDGET, spec: { message: "good" } });
        const bad = await dryRun(path, { ...WIDGET, spec: { message: "bad" } });
        if (good !== "allowed") wrong.push(good);
        if (!bad.includes("bad widget")) wrong.push(`a bad one: ${bad}`);
      }
    }),
  );
  const halt = async () => void ((running = false), await done);
  onTestFinished(halt);
  return {
    /** Goes on for some more rounds, and gives the wrong answers. */
    async end() {
      const least = rounds + 20;
      await expect.poll(() => rounds).toBeGreaterThan(least);
      await halt();
      return [...new Set(wrong)];
    },
  };
}

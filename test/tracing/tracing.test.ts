import { spawn, type ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, it } from "vitest";
import { choosePort } from "../../infra/local/ports.ts";
import { ConfigMap, Secret } from "../../shared/index.ts";
import { anyKind } from "../functions/world.ts";
import { startReceiver, type Receiver } from "../sinks/receiver.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";
import { connectKube, type Kube } from "../support/kube.ts";
import { COMMAND, spawnReplica, watchbill, writeProject, type Replica } from "../support/replica.ts";

const Order = anyKind("Order");
const PASSWORD = "correct-horse-battery";
const PRELUDE = `
import { ConfigMap, defineKind, reconciler, Secret, sink, TerminalError, validator } from "watchbill";
const Order = defineKind({ apiVersion: "test.example.com/v1", kind: "Order" });
async function logIn({ spec }, ctx) {
  if (!spec.secret) return;
  const { data } = await ctx.get(Secret, { namespace: "default", name: spec.secret }, { live: true });
  throw new TerminalError("could not log in with " + atob(data.password));
}`;
const FILES = {
  "fill.ts": `${PRELUDE} export default reconciler({ for: Order, owns: [ConfigMap], reads: [{ kind: Secret, live: true }],
    async reconcile(order, ctx) { await logIn(order, ctx); await ctx.apply(ConfigMap, { metadata: { name: order.metadata.name } }); } });`,
  "note.ts": `${PRELUDE} export default sink({ for: Order, reads: [Secret],
    async handle({ type, object }, ctx) { await logIn(object, ctx); ctx.log.info(type + " " + object.metadata.name); } });`,
  "check.ts": `${PRELUDE} export default validator({ for: Order, reads: [ConfigMap],
    async validate(_, ctx) { await ctx.get(ConfigMap, { namespace: "default", name: "rules" }, { live: true }); } });`,
  // Says at the end whether any part of the SDK was loaded. prom-client brings the API in any case.
  "probe.cjs": `process.on("exit", () => console.log("sdk:", Object.keys(require.cache).some((path) => /@opentelemetry.(?!api)/.test(path))));`,
  key: `whsec_${randomBytes(32).toString("base64")}`,
};

const exports: { type?: string; body: Buffer }[] = [];
const collector = createServer(async (request, response) => {
  exports.push({ type: request.headers["content-type"], body: await buffer(request) });
  response.end(request.headers["content-type"] === "application/json" ? "{}" : "");
});
let cluster: TestCluster;
let kube: Kube;
let receiver: Receiver;
let replica: Replica;
let config: string;
let otel: Record<string, string>;
let servePort: number;
const servers: ChildProcess[] = [];

function serve(port: number, env: Record<string, string>) {
  const args = ["-r", "./probe.cjs", COMMAND, "serve", `--port=${port}`, "--key-file=key"];
  const child = spawn(process.execPath, args, {
    cwd: dirname(config),
    env: { PATH: process.env.PATH, KUBECONFIG: cluster.kubeconfig, ...env },
  });
  servers.push(child);
  const server = { output: "", stop: () => (child.kill(), once(child, "close")) };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (server.output += chunk));
  return server;
}
let server: ReturnType<typeof serve>;

beforeAll(async () => {
  [cluster, receiver] = await Promise.all([startTestCluster(), startReceiver()]);
  await once(collector.listen(0, "127.0.0.1"), "listening");
  otel = {
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    OTEL_BSP_SCHEDULE_DELAY: "50",
  };
  kube = await connectKube(cluster.kubeconfig);
  await kube.define(Order);
  const functions = {
    fill: { handler: "fill.ts" },
    note: { handler: "note.ts", delivery: { retry: 0 } },
    check: { handler: "check.ts" },
  };
  const sinks = { hook: { url: `${receiver.url}/unused`, kinds: [{ apiVersion: Order.apiVersion, kind: "Order" }] } };
  config = await writeProject(cluster.directory, {
    ...FILES,
    "serverless.yml": JSON.stringify({ service: "shop", functions, sinks }),
  });
  const ports = [await choosePort(cluster.directory, "serve"), await choosePort(cluster.directory, "webhook")];
  servePort = ports[0]!;
  const hosted = { url: `http://127.0.0.1:${servePort}`, keyFile: join(dirname(config), "key") };
  const endpoints = join(dirname(config), "endpoints.json");
  await writeFile(
    endpoints,
    JSON.stringify({ fill: hosted, note: hosted, hook: { url: `${receiver.url}/${PASSWORD}` } }),
  );
  server = serve(servePort, { ...otel, OTEL_SERVICE_NAME: "pod" });
  const flags = [`--endpoints=${endpoints}`, `--webhook-url=https://127.0.0.1:${ports[1]}`];
  replica = await spawnReplica(cluster, config, flags, otel).ready();
});

afterAll(async () => {
  await replica?.kill();
  for (const child of servers) child.kill("SIGKILL");
  receiver?.close();
  collector.close();
  await kube?.close();
  await cluster?.stop();
});

const flatten = (attributes: any[]) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
const spans = (): any[] =>
  exports
    .filter(({ type }) => type === "application/json")
    .flatMap(({ body }) => JSON.parse(String(body)).resourceSpans)
    .flatMap(({ resource, scopeSpans }) =>
      scopeSpans[0].spans.map((span: any) => ({
        ...span,
        ...flatten(resource.attributes),
        ...flatten(span.attributes),
      })),
    );
const find = (name: string, key: string) => spans().find((span) => span.name === name && span["watchbill.key"] === key);

/** Each path from a span to a leaf of its trace. */
function pathsFrom(span: any): string[] {
  if (!span) return [];
  const label = `${span["service.name"]}:${span.name}${span["url.path"] ? ` ${span["url.path"]}` : ""}`;
  const below = spans().filter((child) => child.traceId === span.traceId && child.parentSpanId === span.spanId);
  return below.length > 0 ? below.flatMap(pathsFrom).map((path) => `${label} > ${path}`) : [label];
}

describe.concurrent("with OTEL_* set", () => {
  const EVENT = "created Order.test.example.com/v1";

  it("one trace leads from an event, through a function's own process, to its API call", async ({ expect }) => {
    // A kind's first list is followed by a sweep, which would otherwise race the event for the run.
    await kube.create(Order, "warm-up", { spec: {} });
    await expect.poll(() => kube.get(ConfigMap, "warm-up")).toBeDefined();
    await kube.create(Order, "one", { spec: {} });
    await expect
      .poll(() => pathsFrom(find(EVENT, "one")))
      .toEqual(
        expect.arrayContaining([
          `shop:${EVENT} > shop:run fill > shop:POST > pod:serve fill > pod:POST /api/v1/namespaces/default/configmaps`,
          `shop:${EVENT} > shop:deliver note > shop:POST > pod:serve note`,
          `shop:${EVENT} > shop:deliver hook > shop:POST`,
        ]),
      );
    const { traceId, spanId } = find(EVENT, "one");
    const { headers } = receiver.at(PASSWORD, "one")[0]!;
    expect(headers["ce-traceparent"]).toBe(`00-${traceId}-${spanId}-01`);
    const post = spans().find((span) => headers.traceparent === `00-${traceId}-${span.spanId}-01`);
    expect(post).toMatchObject({ name: "POST", "http.response.status_code": 202 });
  });

  it("an admission call has a span, with its reads", async ({ expect }) => {
    await kube.create(Order, "judged", { spec: {} });
    await expect
      .poll(() => pathsFrom(find("admit check", "judged")))
      .toContain("shop:admit check > shop:GET /api/v1/namespaces/default/configmaps/rules");
    expect(find("admit check", "judged")["watchbill.outcome"]).toBe("allowed");
  });

  it("a failure is marked, and no span holds a secret, an error's text or a sink's path", async ({ expect }) => {
    await kube.create(Secret, "login", { stringData: { password: PASSWORD } });
    await kube.create(Order, "leaky", { spec: { secret: "login" } });
    await expect
      .poll(() => [find("run fill", "leaky"), find("deliver note", "leaky"), find("deliver hook", "leaky")])
      .toMatchObject([{ "error.type": "terminal", status: { code: 2 } }, { "error.type": "failed" }, {}]);
    await expect.poll(() => spans().filter((span) => span["url.path"]?.endsWith("/login")).length).toBeGreaterThan(1);
    expect(Buffer.concat(exports.map(({ body }) => body)).toString()).not.toMatch(/correct-horse|could not log in/);
    await expect
      .poll(async () => JSON.parse(await watchbill(cluster, "dead-letters", "--config", config, "-o", "json")))
      .toMatchObject([{ sink: "note", error: "could not log in with ***" }]);
  });
});

it("a sink's events wait while its function is away, and only a process that is told to trace loads the SDK", async ({
  expect,
}) => {
  const otlp = { OTEL_EXPORTER_OTLP_ENDPOINT: otel.OTEL_EXPORTER_OTLP_ENDPOINT!, OTEL_BSP_SCHEDULE_DELAY: "600000" };
  await server.stop();
  expect(server.output).toContain("sdk: true");

  // With `retry: 0`, one failure that counted would make this a dead letter.
  await kube.create(Order, "waiting", { spec: {} });
  await expect.poll(async () => (await replica.fetch("/readyz")).text).toContain("[-]endpoint/note");
  server = serve(servePort, {});
  await expect.poll(() => server.output).toContain("created waiting");
  await server.stop();
  expect(server.output).toContain("sdk: false");

  // The default protocol, and spans that only the stop sends.
  server = serve(servePort, otlp);
  await kube.delete(Order, "waiting");
  await expect.poll(() => server.output).toContain("deleted waiting");
  await server.stop();
  expect(exports.findLast(({ type }) => type === "application/x-protobuf")?.body.includes("serve note")).toBe(true);
});

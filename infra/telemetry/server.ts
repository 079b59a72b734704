import { once } from "node:events";
import { createServer, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { collectDefaultMetrics } from "prom-client";
import type { Telemetry } from "./telemetry.ts";

/** Serves `/healthz` (the process answers), `/readyz` (every loop works) and `/metrics`. */
export async function serveTelemetry(telemetry: Telemetry, port: number, address: string): Promise<Server> {
  const server = createServer((request, response) => void answerTelemetry(telemetry, request.url, response));
  await once(server.listen(port, address), "listening");
  telemetry.log.info({ address, port: (server.address() as AddressInfo).port }, "listening");
  return server;
}

export async function answerTelemetry(
  { health, metrics: { registry } }: Telemetry,
  url: string | undefined,
  response: ServerResponse,
): Promise<void> {
  const send = (status: number, body: string): void =>
    void response.writeHead(status, { "content-type": registry.contentType }).end(body);
  const path = url?.split("?")[0];
  if (path === "/healthz") return send(200, "ok\n");
  if (path === "/metrics") {
    // A process that nobody scrapes need not watch itself.
    if (!registry.getSingleMetric("process_cpu_seconds_total")) {
      collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
    }
    return send(200, await registry.metrics());
  }
  if (path !== "/readyz") return send(404, "Try /healthz, /readyz or /metrics.\n");
  const checks = health.checks();
  const lines = checks.map(({ name, problem }) => (problem ? `[-]${name} failed: ${problem}\n` : `[+]${name} ok\n`));
  send(checks.length > 0 && checks.every(({ problem }) => !problem) ? 200 : 503, lines.join(""));
}

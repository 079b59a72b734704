import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { collectDefaultMetrics } from "prom-client";
import type { Telemetry } from "./telemetry.ts";

/** Serves `/healthz` (the process answers), `/readyz` (every loop works) and `/metrics`. */
export async function serveTelemetry(
  { health, metrics, log }: Telemetry,
  port: number,
  address: string,
): Promise<Server> {
  collectDefaultMetrics({ register: metrics.registry, eventLoopMonitoringPrecision: 100 });

  async function answer(path: string | undefined): Promise<[status: number, body: string]> {
    if (path === "/healthz") return [200, "ok\n"];
    if (path === "/metrics") return [200, await metrics.registry.metrics()];
    if (path !== "/readyz") return [404, "Try /healthz, /readyz or /metrics.\n"];
    const checks = health.checks();
    const lines = checks.map(({ name, problem }) => (problem ? `[-]${name} failed: ${problem}\n` : `[+]${name} ok\n`));
    return [checks.length > 0 && checks.every(({ problem }) => !problem) ? 200 : 503, lines.join("")];
  }

  const server = createServer((request, response) => {
    void answer(request.url?.split("?")[0]).then(([status, body]) =>
      response.writeHead(status, { "content-type": metrics.registry.contentType }).end(body),
    );
  });
  await once(server.listen(port, address), "listening");
  log.info({ address, port: (server.address() as AddressInfo).port }, "listening");
  return server;
}

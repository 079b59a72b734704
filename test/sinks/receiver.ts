import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { HTTP } from "cloudevents";

export interface Received {
  path: string;
  headers: IncomingHttpHeaders;
  body: string;
  /** As the CloudEvents SDK reads it. */
  event: any;
  at: number;
  status?: number;
}

export type Reply = number | { status: number; headers?: Record<string, string>; body?: string };
export type Receiver = Awaited<ReturnType<typeof startReceiver>>;

/** Takes CloudEvents on loopback. Each path answers 202 unless `answers` says otherwise. */
export async function startReceiver() {
  const all: Received[] = [];
  const answers = new Map<string, (received: Received) => Reply | Promise<Reply>>();
  const server = createServer(async (request, response) => {
    const body = await buffer(request).then(String, () => undefined);
    if (body === undefined) return;
    const { headers } = request;
    const path = new URL(request.url!, "http://host").pathname.slice(1);
    const received: Received = { path, headers, body, event: HTTP.toEvent({ headers, body }), at: performance.now() };
    all.push(received);
    const answer = (await answers.get(path)?.(received)) ?? 202;
    const reply = typeof answer === "number" ? { status: answer } : answer;
    received.status = reply.status;
    response.writeHead(reply.status, reply.headers).end(reply.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const at = (path: string, name?: string) =>
    all.filter((each) => each.path === path && (!name || each.event.name === name));
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    answers,
    at,
    /** The `spec.step` of each event that was accepted. */
    steps: (path: string, name: string) =>
      at(path, name).flatMap(({ status, event }) => (status === 202 ? event.data.object.spec.step : [])),
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}

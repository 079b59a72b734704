import { once } from "node:events";
import { createServer, request as send, type IncomingMessage, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export interface Message {
  headers: Record<string, any>;
  body: Buffer;
}

export type Reply = Message & { status: number };

export async function listen(listener: RequestListener, port = 0) {
  const server = createServer({ keepAliveTimeout: 60_000 }, listener);
  await once(server.listen(port, "127.0.0.1"), "listening");
  const { port: bound } = server.address() as AddressInfo;
  return { port: bound, url: `http://127.0.0.1:${bound}`, close: () => server.close().closeAllConnections() };
}

export async function post(url: string, { headers, body }: Message): Promise<Reply> {
  const sent = send(url, { method: "POST", headers, agent: false }).end(body);
  const [response] = (await once(sent, "response")) as [IncomingMessage];
  const { connection: _, ...passed } = response.headers;
  return { status: response.statusCode!, headers: passed, body: await buffer(response) };
}

/** An L7 proxy that, like a real one, does not hang up on the function when its own caller does. Undefined: it drops the call. */
export function gateway(route: (call: Message) => Promise<Reply | undefined>, port = 0) {
  return listen(async (request, response) => {
    const { connection: _, ...headers } = request.headers;
    const reply = await buffer(request)
      .then((body) => route({ headers, body }))
      .catch(() => refusal(502));
    if (reply) response.writeHead(reply.status, reply.headers).end(reply.body);
    else response.destroy();
  }, port);
}

export const refusal = (status: number, headers = {}): Reply => ({ status, headers, body: Buffer.from("no") });
export const isRun = ({ headers }: Message) => headers["ce-type"] === "dev.watchbill.run.requested";
export const dataOf = ({ body }: Message) => JSON.parse(body.toString());

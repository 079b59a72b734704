import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Agent, request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { parse, stringify } from "yaml";
import type { TestCluster } from "../support/cluster.ts";

/** Runs before a request is passed on. A number is the status to answer with instead. */
type Interceptor = () => Promise<number | void> | number | void;

export type ApiProxy = Awaited<ReturnType<typeof startProxy>>;

/** A loopback proxy in front of the test's API server, with a kubeconfig that goes through it as `user`. */
export async function startProxy(cluster: TestCluster, user: string) {
  const config = parse(await readFile(cluster.kubeconfig, "utf8"));
  const { server: upstream, "certificate-authority-data": authority } = config.clusters[0].cluster;
  const agent = new Agent({ ca: Buffer.from(authority, "base64"), keepAlive: true });
  const interceptors = new Map<string, Interceptor>();
  const watches = new Map<IncomingMessage, { path: string; response: ServerResponse }>();
  const answered: { line: string; status: number }[] = [];

  async function forward(incoming: IncomingMessage, response: ServerResponse) {
    const { pathname: path, searchParams } = new URL(incoming.url!, upstream);
    const line = `${incoming.method} ${path}`;
    const status = await interceptors.get(line)?.();
    if (status) return void response.writeHead(status).end("injected failure");
    const headers = { ...incoming.headers, host: new URL(upstream).host, "impersonate-user": user };
    const outgoing = request(upstream + incoming.url, { method: incoming.method, headers, agent }, (reply) => {
      answered.push({ line, status: reply.statusCode! });
      response.writeHead(reply.statusCode!, reply.headers).flushHeaders();
      if (searchParams.has("watch")) watches.set(reply, { path, response });
      reply.on("close", () => watches.delete(reply)).on("error", () => response.destroy());
      reply.pipe(response);
    });
    outgoing.on("error", () => response.destroy());
    response.on("close", () => response.writableFinished || outgoing.destroy());
    incoming.pipe(outgoing);
  }

  const server = createServer((incoming, response) => void forward(incoming, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  config.clusters[0].cluster = { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
  const kubeconfig = join(cluster.directory, "proxy.kubeconfig");
  await writeFile(kubeconfig, stringify(config), { mode: 0o600 });

  return {
    kubeconfig,
    answered,
    /** The statuses that the API server gave for `METHOD /path`. */
    statuses: (line: string) => answered.filter((each) => each.line === line).map(({ status }) => status),
    /** Gives the function that ends it. */
    intercept(line: string, interceptor: Interceptor) {
      interceptors.set(line, interceptor);
      return () => void interceptors.delete(line);
    },
    /** Holds back the open watches of a collection, and gives the function that lets them go on. */
    stallWatches(collection: string) {
      const stalled = [...watches].filter(([, { path }]) => path === collection);
      if (stalled.length === 0) throw new Error(`nobody watches ${collection}`);
      for (const [reply, { response }] of stalled) reply.unpipe(response);
      return () => stalled.forEach(([reply, { response }]) => reply.pipe(response));
    },
    close() {
      server.close();
      server.closeAllConnections();
      agent.destroy();
    },
  };
}

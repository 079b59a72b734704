import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { parse, stringify } from "yaml";
import { loadClusterAccess } from "../../infra/kube/kubeconfig.ts";
import type { TestCluster } from "../support/cluster.ts";

/** The user that calls through the relay are made as, so that a test can limit the runtime's rights. */
export const RUNTIME = "runtime";

export interface Call {
  method: string;
  url: string;
  body: string;
}

export type Relay = Awaited<ReturnType<typeof startRelay>>;

/** Stands between the runtime and the test's API server, to count calls, make them fail, and make the cache lag. */
export async function startRelay(cluster: TestCluster) {
  const { tls } = await (await loadClusterAccess(cluster.kubeconfig)).credentials();
  const agent = new Agent({ ca: tls.ca, keepAlive: true });
  const calls: Call[] = [];
  const watches = new Map<IncomingMessage, { url: string; held?: Buffer[]; write(chunk: Buffer): void }>();
  const faults = new Map<RegExp, number | "hang">();

  const server = createServer(async (incoming, outgoing) => {
    const { method = "GET", url = "" } = incoming;
    const body = await buffer(incoming).catch(() => Buffer.alloc(0));
    calls.push({ method, url, body: body.toString() });
    const fault = [...faults].findLast(([pattern]) => pattern.test(url))?.[1];
    if (fault === "hang") return;
    if (fault) return void outgoing.writeHead(fault).end(JSON.stringify({ message: "the relay broke this call" }));

    const { host, ...headers } = incoming.headers;
    const options = { method, agent, headers: { ...headers, "impersonate-user": RUNTIME } };
    const upstream = request(cluster.apiServerUrl + url, options, (answer) => {
      outgoing.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      const stream = { url, held: undefined as Buffer[] | undefined, write: (chunk: Buffer) => outgoing.write(chunk) };
      if (url.includes("watch=true")) watches.set(answer, stream);
      answer.on("data", (chunk) => (stream.held ? stream.held.push(chunk) : stream.write(chunk)));
      answer.on("error", () => {}).on("close", () => (watches.delete(answer), outgoing.end()));
    });
    upstream.on("error", () => outgoing.destroy()).end(body);
    outgoing.on("close", () => outgoing.writableFinished || upstream.destroy());
  });
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, "127.0.0.1"), "listening");

  const config = parse(await readFile(cluster.kubeconfig, "utf8"));
  config.clusters[0].cluster = { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
  const kubeconfig = join(cluster.directory, "relayed-kubeconfig");
  await writeFile(kubeconfig, stringify(config));

  return {
    kubeconfig,
    /** A status to answer with, or "hang", for URLs that match. The latest one set counts. */
    faults,
    /** What the work gives, and the calls made meanwhile. */
    async during<T>(work: () => Promise<T>) {
      const start = calls.length;
      return { result: await work(), calls: calls.slice(start) };
    },
    calls,
    /** Holds back the events of the watches now open on a resource, until the result is called. Later ones flow. */
    lag(plural: string) {
      const lagging = [...watches.values()].filter(({ url }) => url.includes(`/${plural}?`));
      if (lagging.length === 0) throw new Error(`nothing watches ${plural}`);
      for (const watch of lagging) watch.held = [];
      return () => {
        for (const watch of lagging) {
          watch.held?.forEach(watch.write);
          watch.held = undefined;
        }
      };
    },
    close() {
      server.close().closeAllConnections();
      agent.destroy();
    },
  };
}

/** The live reads of single objects of a resource, apart from the webhook's own certificates. */
export function getsOf(calls: Call[], plural: string) {
  return calls
    .filter(({ method, url }) => method === "GET" && url.includes(`/${plural}/`))
    .map(({ url }) => url)
    .filter((url) => !url.includes("/watchbill-system/"));
}

/** The access reviews about requesters, as `verb resource/name`. */
export function reviewsIn(calls: Call[]) {
  return calls
    .filter(({ url }) => url.endsWith("/subjectaccessreviews"))
    .map(({ body }) => JSON.parse(body).spec.resourceAttributes)
    .map(({ verb, resource, name }) => `${verb} ${resource}/${name ?? ""}`);
}

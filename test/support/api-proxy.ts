import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { request as requestSecurely } from "node:https";
import type { AddressInfo } from "node:net";
import { loadClusterAccess } from "../../infra/kube/kubeconfig.ts";

/** One request through the proxy. */
export interface Call {
  method: string;
  path: string;
  query: Record<string, string>;
  /** Lists are told by their page size, which Watchbill always sends. */
  verb: "list" | "watch" | "other";
  at: number;
  /** The answer has begun and not ended. */
  open: boolean;
  /** Gets each whole line of a watch, newline included, in place of the client. */
  onLine?: (line: Buffer) => void;
  response: ServerResponse;
  /** Answers with a Status, in place of the API server. */
  refuse(code: number, headers?: Record<string, string>): void;
}

/** Sees a request before the API server does. Unless it answers or destroys the response, the request goes on. */
export type Rule = (call: Call) => unknown;

export type ApiProxy = Awaited<ReturnType<typeof startApiProxy>>;

export function statusOf(code: number) {
  return { kind: "Status", apiVersion: "v1", status: "Failure", reason: "Injected", message: `injected ${code}`, code };
}

/**
 * A loopback proxy in front of a real API server, for injecting faults. It writes its own kubeconfig to `file`.
 * That has the cluster's token, since the proxy passes on whatever the client sends and adds no rights.
 */
export async function startApiProxy(kubeconfig: string, file: string) {
  const access = await loadClusterAccess(kubeconfig);
  const { tls, headers } = await access.credentials();
  const calls: Call[] = [];
  const rules = new Set<Rule>();

  async function handle(request: IncomingMessage, response: ServerResponse) {
    const url = new URL(request.url!, access.server);
    const query = Object.fromEntries(url.searchParams);
    const call: Call = {
      method: request.method!,
      path: url.pathname,
      query,
      verb: query.watch ? "watch" : query.limit ? "list" : "other",
      at: performance.now(),
      open: false,
      response,
      refuse: (code, extra) => void response.writeHead(code, extra).end(JSON.stringify(statusOf(code))),
    };
    const isOver = () => response.writableEnded || response.destroyed;
    calls.push(call);
    for (const rule of [...rules]) if (!isOver()) await rule(call);
    if (isOver()) return;

    const { host: _host, ...passed } = request.headers;
    const target = access.server + request.url!;
    const upstream = requestSecurely(target, { ca: tls.ca, method: call.method, headers: passed }, (answer) => {
      if (isOver()) return;
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      call.open = true;
      answer.on("error", () => response.destroy());
      if (call.verb !== "watch") return void answer.pipe(response);
      let rest = Buffer.alloc(0);
      answer.on("end", () => response.end());
      answer.on("data", (chunk: Buffer) => {
        rest = Buffer.concat([rest, chunk]);
        for (let end; (end = rest.indexOf("\n") + 1) > 0 && !isOver(); rest = rest.subarray(end)) {
          if (call.onLine) call.onLine(rest.subarray(0, end));
          else response.write(rest.subarray(0, end));
        }
      });
    });
    request.pipe(upstream.on("error", () => response.destroy()));
    response.on("close", () => {
      call.open = false;
      if (call.verb === "watch" || !response.writableEnded) upstream.destroy();
    });
  }

  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await writeFile(
    file,
    JSON.stringify({
      clusters: [{ name: "proxy", cluster: { server: url } }],
      users: [{ name: "proxy", user: { token: headers.Authorization?.replace("Bearer ", "") } }],
      contexts: [{ name: "proxy", context: { cluster: "proxy", user: "proxy" } }],
      "current-context": "proxy",
    }),
  );

  /** Returns a function that ends the rule. */
  function always(rule: Rule) {
    rules.add(rule);
    return () => void rules.delete(rule);
  }

  return {
    url,
    kubeconfig: file,
    calls,
    always,
    /** Applies a rule to the next request that matches. */
    once(matches: (call: Call) => boolean, rule: Rule) {
      const end = always((call) => matches(call) && (end(), rule(call)));
    },
    lists: () => calls.filter(({ verb }) => verb === "list"),
    watches: () => calls.filter(({ verb }) => verb === "watch"),
    /** Ends the open watches cleanly, as the API server does at their timeout. */
    closeWatches() {
      for (const { verb, open, response } of calls) if (verb === "watch" && open) response.end();
    },
    async stop() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

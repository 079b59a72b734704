import { hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { isIPv6, type AddressInfo } from "node:net";
import { KindUnavailableError, messageOf, type FeedStep, type Key, type Kind } from "../../shared/index.ts";
import { inScope } from "../host/declarations.ts";
import { parseJson } from "../http/binding.ts";
import { readBody } from "../http/body.ts";
import { Refusal } from "../http/refusal.ts";
import { token } from "../nats/subjects.ts";
import { stateSource } from "../state/source.ts";
import type { Store } from "../state/store.ts";
import type { CacheAccess, CacheRequests } from "./protocol.ts";

const LARGEST_REQUEST = 64 * 1024;
const HEARTBEAT_MS = 3000;
const KEEP_ALIVE_MS = 120_000;

/** What one function may read. */
export interface Grant {
  /** Undefined for a watch that it has not declared. */
  kindOf(watchId: string): Kind | undefined;
  namespaces: readonly string[] | undefined;
  /** Undefined while NATS cannot be reached. */
  store(): Store | undefined;
  find?(watchId: string, indexName: string, value: string): Promise<Key[]>;
}

/**
 * Serves STATE to functions in other processes, which have no access to NATS. Any right to ask JetStream something
 * would let them aim its reply at a subject that they may not publish to, and a read from a cluster's leader cannot
 * be limited to a kind.
 */
export class CacheServer {
  readonly #tokens = new Map<string, string>();
  /** By the hash of the token, so that a look-up's time says nothing about it. */
  readonly #grants = new Map<string, Grant>();
  #url = "";
  readonly #server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    this.#answer(request, response).catch((error: unknown) => {
      if (response.headersSent) return void response.destroy();
      response.statusCode = error instanceof Refusal ? error.status : error instanceof KindUnavailableError ? 503 : 500;
      response.end(messageOf(error));
    });
  });

  async listen(host: string, port: number): Promise<void> {
    await once(this.#server.listen(port, host).unref(), "listening");
    this.#url = `http://${isIPv6(host) ? `[${host}]` : host}:${(this.#server.address() as AddressInfo).port}`;
  }

  /** Replaces what a function may read. Its token stays the same for the life of the process. */
  grant(functionName: string, grant: Grant): Pick<CacheAccess, "url" | "token"> {
    const secret = this.#tokens.get(functionName) ?? randomBytes(24).toString("base64url");
    this.#tokens.set(functionName, secret);
    this.#grants.set(hash("sha256", `Bearer ${secret}`), grant);
    return { url: this.#url, token: secret };
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const bearer = hash("sha256", request.headers.authorization ?? "");
    const grant = this.#grants.get(bearer);
    if (!grant) throw new Refusal(401, "unknown token");
    const body = await readBody(request, request.headers["content-length"], LARGEST_REQUEST);
    const asked = (parseJson(body) ?? {}) as Partial<CacheRequests["object" | "index"] & CacheRequests["feed"]>;
    const watch = String(asked.watch);
    const kind = grant.kindOf(watch);
    if (!kind) throw new Refusal(403, "the function has not declared that kind");

    const open = (): Store => {
      const store = this.#grants.get(bearer)?.store();
      if (!store) throw new KindUnavailableError("NATS is down");
      return store;
    };
    const reply = (value: unknown): void => void response.end(JSON.stringify({ value }));
    switch (request.url) {
      case "/object": {
        const { object, lineage, floor } = asked as CacheRequests["object"];
        checkObjectId(String(object), watch, grant);
        return reply(await open().get(kind, object, lineage, floor));
      }
      case "/checkpoint":
        return reply(await open().checkpoint(kind));
      case "/end":
        return reply(await open().end(watch));
      case "/index": {
        const { name, value } = asked as CacheRequests["index"];
        if (!grant.find) throw new Refusal(403, "the function has no such index");
        return reply((await grant.find(watch, name, value)).filter(({ namespace }) => inScope(grant, namespace)));
      }
      case "/feed": {
        if (!inScope(grant, asked.namespace)) throw outOfScope();
        const source = stateSource(async () => open(), grant.namespaces);
        return stream(response, (signal) => source.feed(kind, asked.namespace, signal));
      }
      default:
        throw new Refusal(404, "no such path");
    }
  }
}

/** The id becomes a subject, so it must name one object of the watch, and no wildcard. */
function checkObjectId(id: string, watch: string, { namespaces }: Grant): void {
  const [, prefix, namespace] = /^(.*)\.([\w=-]+)\.[\w=-]+$/.exec(id) ?? [];
  if (prefix !== watch) throw new Refusal(400, "that is no object of the watch");
  if (namespaces && !["", ...namespaces].some((name) => token(name) === namespace)) throw outOfScope();
}

function outOfScope(): Refusal {
  return new Refusal(403, `that namespace is not among the service's "namespaces"`);
}

/** One line for each batch, as fast as the reader takes them. An empty batch shows that the connection lives. */
async function stream(
  response: ServerResponse,
  feed: (signal: AbortSignal) => AsyncIterable<readonly FeedStep[]>,
): Promise<void> {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  if (response.destroyed) return;
  const heartbeat = setInterval(() => response.write("[]\n"), HEARTBEAT_MS);
  try {
    for await (const steps of feed(gone.signal)) {
      const plain = steps.map((step) => (step.type === "error" ? { ...step, error: step.error.message } : step));
      if (!response.write(`${JSON.stringify(plain)}\n`)) await once(response, "drain", { signal: gone.signal });
    }
  } finally {
    clearInterval(heartbeat);
  }
}

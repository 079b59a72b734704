import { isDeepStrictEqual } from "node:util";
import { Pool, ProxyAgent, type Dispatcher } from "undici";
import { ApiError, messageOf } from "../../shared/index.ts";
import { pause } from "../loops/waiting.ts";
import type { Metrics } from "../telemetry/metrics.ts";
import { answered, requestSpan } from "../telemetry/spans.ts";
import { traceContext, traced } from "../telemetry/tracing.ts";
import type { ClusterAccess, Credentials } from "./kubeconfig.ts";

const CREDENTIALS_LAST_MS = 60_000;
const MOST_RETRIES = 10;
/** A watch that pauses to let events gather must not be held to a few dozen of them. */
const READ_AHEAD_BYTES = 1024 * 1024;
const SILENCE_MS = 60_000;

export interface ApiRequest {
  method?: "GET" | "POST" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  body?: string;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  /** Give up when the server has been silent for this long. */
  silenceMs?: number;
  /** Awaited just before each attempt goes out; it throws to forbid it. */
  permit?: () => Promise<void>;
}

/** The request may or may not have reached the API server. */
export class ConnectionError extends Error {}

/** Stands between every client of this process and its API server. */
export interface Interceptor {
  /** Gives the request that may leave in place of this one, or throws. No request goes round it. */
  guard(api: ApiClient, request: ApiRequest): Promise<ApiRequest>;
  /** May answer in the server's place. What it sends passes the guard. */
  answer(api: ApiClient, request: ApiRequest, send: (request: ApiRequest) => Promise<string>): Promise<string>;
}

let interceptor: Interceptor | undefined;

/** Holds for clients that exist and for those to come, of any cluster. It cannot be undone. */
export function interceptRequests(by: Interceptor): void {
  if (interceptor) throw new Error("requests are intercepted already");
  interceptor = by;
}

interface Link extends Credentials {
  dispatcher: Dispatcher;
}

/** HTTP to the API server. Connections are not capped, so that one slow caller cannot queue another behind it. */
export class ApiClient {
  readonly #access: ClusterAccess;
  readonly #server: URL;
  readonly #basePath: string;
  readonly #metrics: Metrics | undefined;
  #link: Link | undefined;
  #renewing: Promise<Link> | undefined;
  #renewAt = 0;
  #refused = false;

  constructor(access: ClusterAccess, metrics?: Metrics) {
    this.#access = access;
    this.#server = new URL(access.server);
    this.#basePath = this.#server.pathname.replace(/\/$/, "");
    this.#metrics = metrics;
  }

  get server(): URL {
    return this.#server;
  }

  async json<T>(request: ApiRequest): Promise<T> {
    return this.parse(await this.text(request));
  }

  parse<T>(text: string): T {
    try {
      return JSON.parse(text) as T;
    } catch {
      // The parser's own message quotes the text, which may hold secret fields.
      throw new ConnectionError(`the answer from the API server at ${this.#server.host} is not JSON`);
    }
  }

  async text(request: ApiRequest): Promise<string> {
    return interceptor ? interceptor.answer(this, request, (other) => this.#text(other)) : this.#text(request);
  }

  /** Gives the body of a successful response. Follows Retry-After; any other refusal is an ApiError. */
  async open(asked: ApiRequest): Promise<Dispatcher.ResponseData["body"]> {
    const request = interceptor ? await interceptor.guard(this, asked) : asked;
    const { method = "GET", body, signal, silenceMs = SILENCE_MS } = request;
    for (let retries = 0; ; retries++) {
      const link = (!this.#refused && performance.now() < this.#renewAt && this.#link) || (await this.#renew());
      await request.permit?.();
      const send = (): Promise<Dispatcher.ResponseData> =>
        link.dispatcher
          .request({
            origin: this.#server.origin,
            path: this.#basePath + request.path + queryString(request.query),
            method,
            body,
            signal,
            highWaterMark: READ_AHEAD_BYTES,
            headersTimeout: silenceMs,
            bodyTimeout: silenceMs,
            headers: {
              ...link.headers,
              ...traceContext(),
              "user-agent": "watchbill",
              accept: request.accept ?? "application/json",
              "content-type": body && (request.contentType ?? "application/json"),
            },
          })
          .catch((cause: unknown) => this.#unreachable(cause));
      const response = await traced(() => requestSpan(method, this.#server, request.path), send, answered);
      const { statusCode } = response;
      this.#metrics?.apiRequests.inc({ method, code: statusCode });
      if (statusCode < 300) return response.body;

      const refusal = toApiError(statusCode, await response.body.text().catch(() => ""));
      if (statusCode === 401 && link === this.#link) this.#refused = true;
      const waitSeconds = Number(response.headers["retry-after"]);
      const retriable = (statusCode === 429 || statusCode >= 500) && waitSeconds >= 0;
      if (!retriable || retries === MOST_RETRIES) throw refusal;
      await pause(waitSeconds * 1000, signal);
    }
  }

  async close(): Promise<void> {
    await this.#link?.dispatcher.destroy();
  }

  async #text(request: ApiRequest): Promise<string> {
    return (await this.open(request)).text().catch((cause: unknown) => this.#unreachable(cause));
  }

  #unreachable(cause: unknown): never {
    this.#metrics?.apiRequests.inc({ method: "", code: "none" });
    throw new ConnectionError(`no answer from the API server at ${this.#server.host}: ${messageOf(cause)}`, { cause });
  }

  #renew(): Promise<Link> {
    return (this.#renewing ??= this.#access
      .credentials(this.#refused)
      .catch((cause: unknown) => {
        throw new ConnectionError(`cannot get credentials for the API server: ${messageOf(cause)}`, { cause });
      })
      .then((credentials) => {
        this.#refused = false;
        const old = this.#link;
        const reusable = old && isDeepStrictEqual(old.tls, credentials.tls);
        if (!reusable) old?.dispatcher.close().catch(() => {});
        this.#renewAt = performance.now() + CREDENTIALS_LAST_MS;
        return (this.#link = { ...credentials, dispatcher: reusable ? old.dispatcher : this.#dial(credentials) });
      })
      .finally(() => (this.#renewing = undefined)));
  }

  #dial({ tls }: Credentials): Dispatcher {
    const { proxyUrl } = this.#access;
    const options = { keepAliveTimeout: 30_000 };
    return proxyUrl
      ? new ProxyAgent({ ...options, uri: proxyUrl, requestTls: tls })
      : new Pool(this.#server.origin, { ...options, connect: tls });
  }
}

function queryString(query: ApiRequest["query"]): string {
  let text = "";
  for (const name in query) {
    const value = query[name];
    if (value) text += `${text ? "&" : "?"}${name}=${encodeURIComponent(value)}`;
  }
  return text;
}

function toApiError(code: number, body: string): ApiError {
  try {
    const { reason = "", message = body } = JSON.parse(body) as { reason?: string; message?: string };
    return new ApiError(code, reason, message);
  } catch {
    // A proxy in between, or a path that the server does not know, answers in plain text.
    return new ApiError(code, "", `the API server answered ${code}: ${body.slice(0, 200).trim()}`);
  }
}

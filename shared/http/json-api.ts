import { boundedFetch, type Fetched, type FetchOptions } from "./fetch.ts";

/** A server answered with a status that was not expected. The message leaves out the body, which may repeat a secret. */
export class HttpError extends Error {
  override name = "HttpError";

  constructor(
    readonly status: number,
    readonly body: string,
    request: string,
  ) {
    super(`${request} answered ${status}`);
  }
}

export function isHttpError(error: unknown, ...statuses: number[]): error is HttpError {
  return error instanceof HttpError && statuses.includes(error.status);
}

/** A server that speaks JSON. Any status but 2xx is an HttpError, except where stated. */
export interface JsonApi {
  /** Undefined for 404, and for nothing else. */
  get<Reply>(path: string): Promise<Reply | undefined>;
  send<Reply>(method: string, path: string, json?: unknown): Promise<Reply>;
  /** 404 is success. */
  delete(path: string): Promise<void>;
  /** For a body that is not JSON, or other limits. */
  request(path: string, options: Partial<FetchOptions>): Promise<Fetched>;
}

/** `base` has no trailing slash. Pass users' text through `encodeURIComponent` before it becomes part of a path. */
export function jsonApi(base: string, defaults: FetchOptions): JsonApi {
  async function request(path: string, options: Partial<FetchOptions>): Promise<Fetched> {
    // Encoding leaves a name of dots as it is, and a URL would read it as a step up.
    if (/\/(\.|%2e){1,2}(\/|\?|$)/i.test(path)) throw new Error(`"." and ".." cannot be names in the path ${path}`);
    const headers = { accept: "application/json", ...defaults.headers, ...options.headers };
    const reply = await boundedFetch(base + path, { ...defaults, ...options, headers });
    if (reply.status >= 200 && reply.status < 300) return reply;
    throw new HttpError(reply.status, reply.body.toString(), `${options.method ?? "GET"} ${path}`);
  }

  async function send<Reply>(method: string, path: string, json?: unknown): Promise<Reply> {
    const content = json !== undefined && {
      body: JSON.stringify(json),
      headers: { "content-type": "application/json" },
    };
    const { body } = await request(path, { method, ...content });
    try {
      return (body.length > 0 ? JSON.parse(body.toString()) : {}) as Reply;
    } catch {
      throw new Error(`${method} ${path} answered with something other than JSON`);
    }
  }

  const unlessMissing = (error: unknown): undefined => {
    if (!isHttpError(error, 404)) throw error;
  };
  return {
    request,
    send,
    get: <Reply>(path: string) => send<Reply>("GET", path).catch(unlessMissing),
    delete: (path) => request(path, { method: "DELETE" }).then(() => {}, unlessMissing),
  };
}

/** The header for HTTP basic authentication. */
export function basicAuth(user: string, password: string): { authorization: string } {
  return { authorization: `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}` };
}

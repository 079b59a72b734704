import { lookup } from "node:dns";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { isIP, type LookupFunction } from "node:net";
import type { ConnectionOptions } from "node:tls";
import { TerminalError } from "../errors.ts";
import { allowsAddress, allowsHost } from "./allow-list.ts";
import { heldBack } from "./dry-run.ts";

export interface FetchOptions {
  /** The hosts and ranges that may be reached. `"unchecked"` is for an address that no user has written. */
  allow: readonly string[] | "unchecked";
  /** Pass `ctx.signal`. */
  signal: AbortSignal;
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** For the whole exchange, redirects included. The default is 5 s. */
  timeoutMs?: number;
  /** The largest body of a reply. The default is 4 MiB. */
  maxBytes?: number;
  /** How many redirects to follow, each as a bare GET and checked like the first request. The default is none. */
  redirects?: number;
  tls?: Pick<ConnectionOptions, "ca" | "cert" | "key" | "rejectUnauthorized" | "checkServerIdentity">;
  /** Connect here, keeping the URL's host for the Host header and the certificate check. */
  connectTo?: { host: string; port: number };
}

export interface Fetched {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** The URL is malformed, or leads where the allow list does not. Nothing was sent to it. */
export class UrlRefusedError extends TerminalError {
  override name = "UrlRefusedError";
}

/**
 * One HTTP exchange, within limits of size and time. The address that is checked is the one that is dialled, so a name
 * cannot change its answer in between. Errors name the host, and never the rest of the URL, which may hold a token.
 */
export async function boundedFetch(target: string | URL, options: FetchOptions): Promise<Fetched> {
  const { timeoutMs = 5000, redirects = 0 } = options;
  const deadline = AbortSignal.timeout(timeoutMs);
  let request = { ...options, signal: AbortSignal.any([options.signal, deadline]) };
  let url = checkedUrl(String(target), undefined, options.allow);
  const standIn = heldBack(options.method, url);
  if (standIn) return standIn;
  for (let hop = 0; ; hop++) {
    const reply = await exchange(url, request).catch((error: NodeJS.ErrnoException) => {
      if (error instanceof UrlRefusedError) throw error;
      const why = deadline.aborted ? `no complete answer within ${timeoutMs / 1000} s` : error.message || error.code;
      throw new Error(`${url.host}: ${why}`, { cause: error });
    });
    const { location } = reply.headers;
    if (hop === redirects || !location || ![301, 302, 303, 307, 308].includes(reply.status)) return reply;
    url = checkedUrl(location, url, options.allow);
    request = { allow: request.allow, signal: request.signal, maxBytes: request.maxBytes };
  }
}

function checkedUrl(text: string, base: URL | undefined, allow: FetchOptions["allow"]): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new UrlRefusedError("expected an http or https URL");
  }
  if (allow === "unchecked" || allowsHost(allow, url.hostname)) return url;
  throw new UrlRefusedError(`${url.hostname} is not among the allowed hosts`);
}

async function exchange(url: URL, options: FetchOptions): Promise<Fetched> {
  const { allow, method, body, signal, tls, connectTo, maxBytes = 4 * 1024 * 1024 } = options;
  const { request } = url.protocol === "https:" ? await import("node:https") : await import("node:http");
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const length = body === undefined ? {} : { "content-length": Buffer.byteLength(body) };
    const settings = {
      ...tls,
      ...(connectTo && { hostname: connectTo.host, port: connectTo.port }),
      ...(connectTo && !isIP(url.hostname) && { servername: url.hostname }),
      method,
      signal,
      headers: { host: url.host, ...length, ...options.headers },
      // A pooled connection would skip the check of its address.
      agent: false,
      lookup: allow === "unchecked" ? undefined : guardedLookup(allow),
    };
    request(url, settings, resolve).on("error", reject).end(body);
  });
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    if ((size += chunk.length) > maxBytes) throw new Error(`the answer is larger than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return { status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks) };
}

function guardedLookup(allow: readonly string[]): LookupFunction {
  return (hostname, options, callback) =>
    lookup(hostname, { ...options, all: true }, (error, found) => {
      const allowed = error ? [] : found.filter(({ address }) => allowsAddress(allow, address));
      const [first] = allowed;
      if (first) return options.all ? callback(null, allowed) : callback(null, first.address, first.family);
      callback(error ?? new UrlRefusedError(`${hostname} has a private address, outside the allowed ranges`), []);
    });
}

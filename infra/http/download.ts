import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { EnvHttpProxyAgent, request, type Dispatcher } from "undici";

const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 10;
const SILENCE_MS = 60_000;

export interface DownloadOptions {
  /** Supplies `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`. */
  env: NodeJS.ProcessEnv;
  algorithm: "sha256" | "sha512";
  maxBytes: number;
  signal?: AbortSignal;
  onProgress?(bytes: number, total: number | undefined): void;
}

/** Streams a URL into a file, and gives the hash of what came. After a failure the file may hold a part. */
export async function download(url: string, file: string, options: DownloadOptions): Promise<string> {
  const { env, algorithm, maxBytes, signal } = options;
  const dispatcher = new EnvHttpProxyAgent({
    httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? "",
    httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? "",
    noProxy: env.no_proxy ?? env.NO_PROXY ?? "",
  });
  try {
    const { headers, body } = await follow(new URL(url), dispatcher, signal);
    const total = Number(headers["content-length"]) || undefined;
    const hash = createHash(algorithm);
    let bytes = 0;
    async function* measured(): AsyncGenerator<Buffer> {
      try {
        for await (const chunk of body as AsyncIterable<Buffer>) {
          if ((bytes += chunk.length) > maxBytes) break;
          hash.update(chunk);
          options.onProgress?.(bytes, total);
          yield chunk;
        }
      } catch (cause) {
        throw new Error(`${url} broke off after ${bytes} bytes`, { cause });
      }
      if (bytes > maxBytes) throw new Error(`${url} is larger than ${maxBytes} bytes`);
    }
    await pipeline(measured, createWriteStream(file));
    return hash.digest("hex");
  } finally {
    await dispatcher.destroy();
  }
}

async function follow(first: URL, dispatcher: Dispatcher, signal?: AbortSignal): Promise<Dispatcher.ResponseData> {
  const settings = { dispatcher, signal, headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS };
  for (let url = first, hop = 0; hop <= MOST_REDIRECTS; hop++) {
    const { host } = url;
    const response = await request(url, { ...settings, headers: { "user-agent": "watchbill" } }).catch(
      (cause: NodeJS.ErrnoException) => {
        const advice = "are you offline, or behind a proxy that HTTPS_PROXY should name?";
        throw new Error(`cannot reach ${host} (${cause.message || cause.code}); ${advice}`, { cause });
      },
    );
    const { statusCode, headers } = response;
    if (statusCode === 200) return response;
    await response.body.dump();
    if (!REDIRECTS.includes(statusCode) || typeof headers.location !== "string") {
      throw new Error(`${first.href} answered ${statusCode}`);
    }
    const next = new URL(headers.location, url);
    if (url.protocol === "https:" && next.protocol !== "https:")
      throw new Error(`${first.href} redirects out of HTTPS`);
    url = next;
  }
  throw new Error(`${first.href} redirects more than ${MOST_REDIRECTS} times`);
}

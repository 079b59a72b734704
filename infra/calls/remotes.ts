import { Endpoint } from "../http/endpoint.ts";
import { CallKey } from "../http/signature.ts";
import { CLUSTER } from "../nats/subjects.ts";
import type { LoadedFunction } from "../project/service.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { CacheServer } from "./cache-server.ts";
import { RemoteFunction } from "./remote-function.ts";

/** By function. One that has no `url` here or in serverless.yml runs in this process. */
export type Endpoints = Record<string, { url?: string; keyFile?: string }>;

export interface RemotesOptions {
  service: string;
  /** Those that this process calls. */
  functions: readonly LoadedFunction<unknown>[];
  endpoints: Endpoints;
  /** For functions without a key of their own. */
  keyFile?: string;
  /** Where functions reach this process to read the cache. */
  cacheListen?: { host: string; port: number };
  telemetry: Telemetry;
}

/** The functions that a process calls over HTTP, and the cache that it serves them. */
export interface Remotes {
  functions: ReadonlyMap<string, RemoteFunction>;
  cache: CacheServer;
}

export async function openRemotes(options: RemotesOptions, stop: AbortSignal): Promise<Remotes> {
  const { service, endpoints, telemetry, cacheListen = { host: "127.0.0.1", port: 0 } } = options;
  const functions = new Map<string, RemoteFunction>();
  for (const { name, version, url: written, signed = true } of options.functions) {
    const { url = written, keyFile = options.keyFile } = Object.hasOwn(endpoints, name) ? endpoints[name]! : {};
    if (!url) continue;
    if (signed && !keyFile) {
      throw new Error(`calls to the function "${name}" need a key; name its file in WATCHBILL_KEY_FILE or --endpoints`);
    }
    const endpoint = new Endpoint(url, signed && keyFile ? await CallKey.read(keyFile) : undefined);
    const identity = { source: `/clusters/${CLUSTER}/services/${service}`, function: name, version };
    functions.set(name, new RemoteFunction(identity, endpoint, telemetry, stop));
  }
  const cache = new CacheServer();
  if (options.functions.some(({ name, url }) => !url && functions.has(name))) {
    await cache.listen(cacheListen.host, cacheListen.port);
  }
  return { functions, cache };
}

import { isDnsLabel, jsonApi, type Context, type FetchOptions, type JsonApi } from "watchbill";
import type { Settings } from "./settings.ts";

export interface ServiceAddress {
  scheme: "http" | "https";
  name: string;
  namespace: string;
  port: number;
  /** What follows the namespace in the host name, and must be on the server's certificate. The default is `svc`. */
  domain?: string;
}

export function urlOf({ scheme, name, namespace, port, domain = "svc" }: ServiceAddress): string {
  return `${scheme}://${name}.${namespace}.${domain}:${port}`;
}

/** The API behind a Service of this cluster. The setting `serviceAddresses` may say where to connect instead. */
export function serviceApi(
  { settings, signal }: Context<Settings>,
  address: ServiceAddress,
  options: Pick<FetchOptions, "headers" | "tls" | "timeoutMs" | "maxBytes"> = {},
): JsonApi {
  const { name, namespace, port } = address;
  // Both may come from a spec, and the allow list is not asked.
  const stray = [name, namespace].find((label) => !isDnsLabel(label));
  if (stray !== undefined) throw new Error(`${JSON.stringify(stray)} cannot name a Service or a namespace`);
  const known = settings.serviceAddresses;
  const [, host, otherPort] =
    /^\[?(.*?)\]?:(\d+)$/.exec(known[`${name}.${namespace}:${port}`] ?? known[`*:${port}`] ?? known["*"] ?? "") ?? [];
  const connectTo = host ? { host, port: Number(otherPort) } : undefined;
  return jsonApi(urlOf(address), { ...options, allow: "unchecked", signal, connectTo });
}

/** The options for a URL that a user has written into a resource. */
export function allowedOnly({ settings, signal }: Context<Settings>): FetchOptions {
  return { allow: settings.allowedHosts, signal };
}

/** The result of a run whose object has state in an outside server. */
export function recheck({ settings }: Context<Settings>): { requeueAfter: number } {
  return { requeueAfter: settings.recheckSeconds * 1000 };
}

/** Where the API server calls a webhook. */
export interface ClientConfig {
  url?: string;
  service?: { namespace: string; name: string; port: number; path?: string };
  caBundle?: string;
}

/** The Service behind `https://NAME.NAMESPACE.svc`, a name that the API server itself seldom can resolve. */
export function serviceAt(origin: string): ClientConfig["service"] {
  const { hostname, port } = new URL(origin);
  const [, name, namespace] = /^([^.]+)\.([^.]+)\.svc$/.exec(hostname) ?? [];
  return name && namespace ? { namespace, name, port: Number(port || 443) } : undefined;
}

export function clientConfigOf(origin: string, path: string, caBundle: string | undefined): ClientConfig {
  const service = serviceAt(origin);
  return service ? { service: { ...service, path }, caBundle } : { url: origin + path, caBundle };
}

export function urlOf({ url, service }: ClientConfig): string | undefined {
  return service ? `https://${service.name}.${service.namespace}.svc:${service.port}${service.path ?? ""}` : url;
}

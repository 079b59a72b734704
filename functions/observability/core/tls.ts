import type { Mount } from "watchbill";

/** Cortex's components when it is highly available. The Gateway's certificates and configuration name them too. */
export const CORTEX_TARGETS = [
  "alertmanager",
  "compactor",
  "distributor",
  "ingester",
  "purger",
  "querier",
  "query-frontend",
  "ruler",
  "store-gateway",
] as const;

/** `query-frontend` as `queryFrontend`. */
export function camelCase(target: string): string {
  return target.replace(/-(.)/, (_, letter: string) => letter.toUpperCase());
}

/** What a client of Cortex or etcd mounts: its own keys, and of the server's only the CA. */
export function clientCertMounts(server: "cortex" | "etcd", defaultMode?: number): Mount[] {
  const items = [{ key: "ca.crt", path: "ca.crt" }];
  return [
    {
      name: `${server}-client-certs`,
      mountPath: `/run/${server}/certs/client`,
      secret: { secretName: `${server}-client-cert-keys`, defaultMode },
    },
    {
      name: `${server}-server-cacert`,
      mountPath: `/run/${server}/certs/server`,
      secret: { secretName: `${server}-serving-cert-keys`, defaultMode, items },
    },
  ];
}

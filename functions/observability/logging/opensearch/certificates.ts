import type { CertificatePlan, ChainOptions } from "../../cert-manager.ts";

export const PRIVATE_KEY: ChainOptions["privateKey"] = { algorithm: "ECDSA" };

/** The certificate with which a user of a cluster logs in. The cluster's http issuer signs it. */
export function clientCertificate(cluster: string, user: string): CertificatePlan {
  return {
    name: `opensearch-${cluster}-${user}`,
    commonName: user,
    dnsNames: [user],
    usages: ["digital signature", "key encipherment", "client auth"],
  };
}

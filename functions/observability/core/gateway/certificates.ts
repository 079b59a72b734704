import { ifServed, readSecret, Secret, type Context } from "watchbill";
import { applyChain, ClusterIssuer, withCertManager, type CertificatePlan } from "../../cert-manager.ts";
import { namespaceOf } from "../../children.ts";
import { CORTEX_TARGETS } from "../tls.ts";
import { Gateway, hostnameOf } from "./kind.ts";

export const ROOT_ISSUER = "opni-gateway-selfsigned-issuer";
export const ROOT_SECRET = "opni-gateway-ca-keys";
export const SERVING_SECRET = "opni-gateway-serving-cert";

const INGRESS_SECRET = "gateway-ingress-cert";
const SHARED = "opni.io/shared-by";
const CLIENT = ["digital signature", "key encipherment", "client auth"];
const CLIENT_AND_SERVER = [...CLIENT, "server auth"];
const HEADLESS = ["alertmanager", "distributor", "ingester", "query-frontend", "ruler", "store-gateway"];

export async function applyCertificates(ctx: Context, gateway: Gateway): Promise<void> {
  const metadata = { name: ROOT_ISSUER, labels: { [SHARED]: "gateways" } };
  await withCertManager(ctx.apply(ClusterIssuer, { metadata, spec: { selfSigned: {} } }));
  await applyChain(ctx, chainOf(gateway), {
    signedBy: { kind: "ClusterIssuer", name: ROOT_ISSUER },
    privateKey: { algorithm: "Ed25519", encoding: "PKCS1" },
  });
}

/** All Gateways share the root issuer, so it goes with the last. One made meanwhile sees it go, and restores it. */
export async function releaseRootIssuer(ctx: Context): Promise<void> {
  const gateways = await ctx.list(Gateway, { live: true });
  if (gateways.some(({ metadata }) => !metadata.deletionTimestamp)) return;
  const issuer = await ifServed(ctx.get(ClusterIssuer, ROOT_ISSUER, { live: true }));
  if (issuer?.metadata.labels?.[SHARED]) await ctx.delete(ClusterIssuer, issuer);
}

/** The serving certificate with its whole chain, for an ingress. False until cert-manager has issued both. */
export async function applyIngressCertificate(ctx: Context): Promise<boolean> {
  const [serving, root] = await Promise.all([readSecret(ctx, SERVING_SECRET), readSecret(ctx, ROOT_SECRET)]);
  const [key, ...chain] = [serving?.["tls.key"], serving?.["tls.crt"], root?.["ca.crt"], root?.["tls.crt"]];
  const issued = key &&
    chain.every(Boolean) && { "tls.key": key, "tls.crt": chain.map((pem) => `${pem?.trimEnd()}\n`).join("") };
  // While a certificate is issued again, the last one stays. Left unapplied, it would be pruned.
  const stringData = issued || (await readSecret(ctx, INGRESS_SECRET));
  if (stringData)
    await ctx.apply(Secret, { metadata: { name: INGRESS_SECRET }, type: "kubernetes.io/tls", stringData });
  return !!issued;
}

function chainOf(gateway: Gateway): CertificatePlan {
  const inCluster = (...services: string[]): string[] =>
    services.flatMap((name) => ["svc", "svc.cluster.local"].map((end) => `${name}.${namespaceOf(gateway)}.${end}`));
  const leaf = (name: string, identity: Partial<CertificatePlan>): CertificatePlan => ({
    name,
    secretName: `${name}-keys`,
    ...identity,
  });
  const ca = (name: string, identity: Partial<CertificatePlan>, ...signs: CertificatePlan[]): CertificatePlan =>
    leaf(name, { dnsNames: [name], ...identity, issuer: `${name}-issuer`, signs });
  const cortexNames = ["server", ...CORTEX_TARGETS, ...HEADLESS.map((target) => `${target}-headless`)];

  return ca(
    "opni-gateway-ca",
    { commonName: "opni-gateway-ca", dnsNames: undefined },
    { name: SERVING_SECRET, dnsNames: [hostnameOf(gateway), ...inCluster("opni", "opni-internal")] },
    { name: "grafana-datasource-cert", dnsNames: inCluster("grafana") },
    ca(
      "cortex-intermediate-ca",
      {},
      ca(
        "cortex-client-ca",
        { usages: CLIENT },
        leaf("cortex-client-cert", { dnsNames: ["cortex-client"], usages: CLIENT }),
      ),
      leaf("cortex-serving-cert", { dnsNames: cortexNames.map((name) => `cortex-${name}`) }),
    ),
    ca(
      "etcd-intermediate-ca",
      { usages: CLIENT_AND_SERVER },
      leaf("etcd-client-cert", { commonName: "root", dnsNames: ["root"], usages: CLIENT }),
      leaf("etcd-serving-cert", {
        commonName: "root",
        dnsNames: ["etcd", ...inCluster("etcd", "*.etcd-headless")],
        usages: CLIENT_AND_SERVER,
      }),
    ),
  );
}

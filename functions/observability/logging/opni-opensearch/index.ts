import {
  ConfigMap,
  generationChanged,
  ifServed,
  overlay,
  reconciler,
  Secret,
  TerminalError,
  unredacted,
  withReport,
  type Context,
} from "watchbill";
import {
  applyChain,
  ClusterIssuer,
  ownedCertificates,
  withCertManager,
  type CertificatePlan,
} from "../../cert-manager.ts";
import { applyDistant, CLEANUP, deleteDistant, distant, namespaceOf, pruned } from "../../children.ts";
import { imageIn } from "../../images.ts";
import { natsWiring, watchNats } from "../../nats.ts";
import { stateAndConditions } from "../../status.ts";
import { toYaml } from "../../yaml.ts";
import { MulticlusterRoleBinding } from "../multicluster-role-binding/kind.ts";
import { clientCertificate, PRIVATE_KEY } from "../opensearch/certificates.ts";
import { OpenSearchCluster, type OperatorBlocks } from "../opensearch/cluster.ts";
import { settings } from "../settings.ts";
import { OpniOpensearch } from "./kind.ts";
import { keepSecurityConfig } from "./security-config.ts";

/** Has the OpenSearch operator run a cluster for Opni, and gives it logins and certificates. */
export default reconciler({
  for: OpniOpensearch,
  settings,
  // It reads no child's status.
  owns: [
    ...pruned(Secret, ConfigMap),
    ...[
      ...ownedCertificates,
      { ...distant(ClusterIssuer), optional: true },
      { kind: OpenSearchCluster, optional: true },
      { kind: MulticlusterRoleBinding },
    ].map((owned) => ({ ...owned, when: generationChanged })),
  ],
  watches: [watchNats((opensearch: OpniOpensearch) => opensearch.spec.natsCluster?.name)],
  finalizer: CLEANUP,

  reconcile: withReport(stateAndConditions, async (redacted, ctx, report) => {
    const owner = await unredacted(ctx, OpniOpensearch, redacted);
    const { spec, metadata } = owner;
    const { name } = metadata;
    if (spec.externalURL) report.unsupported("spec.externalURL");
    const { imageOverride, ...blocks } = spec.opensearch ?? {};
    const version = !spec.version || spec.version === "unversioned" ? "0.8.0-rc1" : spec.version;
    const { opensearchVersion } = spec;
    if (!opensearchVersion) throw new TerminalError("spec.opensearchVersion is required");

    const secrets = await keepSecurityConfig(ctx, name);
    report.set({ passwordGenerated: true });
    await applyCertificates(ctx, owner);

    const general = {
      image:
        imageOverride ||
        imageIn(spec.imageRepo || "docker.io/rancher", "opensearch", `${opensearchVersion}-${version}`),
      imagePullPolicy: "Always",
      version: opensearchVersion,
      serviceName: `${name}-opensearch-svc`,
      httpPort: 9200,
      setVMMaxMapCount: true,
      additionalConfig: { "plugins.security.ssl.http.clientauth_mode": "OPTIONAL" },
      additionalVolumes: await natsVolumes(ctx, owner),
    };
    const signedBy = (layer: string): object => ({ caSecret: { name: `opensearch-${name}-${layer}` } });
    const ours: OperatorBlocks = {
      dashboards: { opensearchCredentialsSecret: secrets.dashboards },
      security: {
        config: { securityConfigSecret: secrets.config, adminCredentialsSecret: secrets.admin },
        tls: { transport: signedBy("transport"), http: signedBy("http") },
      },
    };
    const cluster = { metadata: { name }, spec: { ...overlay(blocks, ours), general } };
    if (!(await ifServed(ctx.apply(OpenSearchCluster, cluster)))) {
      throw new TerminalError(
        `the cluster does not serve ${OpenSearchCluster.apiVersion}: install the OpenSearch operator`,
      );
    }
    await ctx.apply(MulticlusterRoleBinding, {
      metadata: { name },
      spec: {
        opensearch: { name, namespace: namespaceOf(owner) },
        opensearchExternalURL: spec.externalURL,
        opensearchConfig: { indexRetention: spec.indexRetention },
      },
    });
    report.set({ version, opensearchVersion });
  }),

  finalize: (owner, ctx) => deleteDistant(ctx, owner, ClusterIssuer),
});

async function applyCertificates(ctx: Context, owner: OpniOpensearch): Promise<void> {
  const { name: cluster } = owner.metadata;
  const authority = (suffix: string, identity: Partial<CertificatePlan>): CertificatePlan => {
    const name = `opensearch-${cluster}-${suffix}`;
    return { ...identity, name, issuer: name };
  };
  const intermediate = (layer: string, ...signs: CertificatePlan[]): CertificatePlan => {
    const commonName = `opensearch-${layer}-intermediate`;
    return authority(layer, { commonName, dnsNames: [commonName], signs });
  };
  const admin = { ...clientCertificate(cluster, "admin"), subject: { organizationalUnits: [cluster] } };
  const signs = [intermediate("transport"), intermediate("http", admin)];
  const name = `opensearch-${cluster}-issuer`;
  await withCertManager(applyDistant(ctx, owner, ClusterIssuer, { metadata: { name }, spec: { selfSigned: {} } }));
  await applyChain(ctx, authority("ca", { commonName: "opensearch-root-ca", signs }), {
    signedBy: { kind: "ClusterIssuer", name },
    privateKey: PRIVATE_KEY,
  });
}

/** What Opni's ingest plugin needs in order to publish to NATS. */
async function natsVolumes(ctx: Context, { metadata, spec }: OpniOpensearch): Promise<object[] | undefined> {
  const { url, secret, mounts } = await natsWiring(ctx, spec.natsCluster?.name);
  if (!secret) return undefined;
  if (mounts.length === 0) throw new TerminalError("the ingest plugin needs a NatsCluster with authMethod nkey");
  const name = `${metadata.name}-nats-connection`;
  const data = { "settings.yml": toYaml({ nats: { endpoint: url, seed_file: "/etc/nkey/seed" } }) };
  await ctx.apply(ConfigMap, { metadata: { name }, data });
  return [
    { name: "nkey", path: "/etc/nkey", secret: { secretName: secret.name } },
    { name: "pluginsettings", path: "/usr/share/opensearch/config/preprocessing", configMap: { name } },
  ];
}

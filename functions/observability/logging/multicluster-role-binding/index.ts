import {
  byAge,
  defineIndex,
  formatKey,
  NameTakenError,
  readSecret,
  reconciler,
  Secret,
  withReport,
  type Context,
} from "watchbill";
import { Certificate, withCertManager } from "../../cert-manager.ts";
import { namespaceOf } from "../../children.ts";
import { recheck } from "../../outside.ts";
import { stateAndConditions } from "../../status.ts";
import { clientCertificate, PRIVATE_KEY } from "../opensearch/certificates.ts";
import { connect, resolved, watchOpenSearch, type OpenSearchCluster } from "../opensearch/cluster.ts";
import {
  ensureDefaultPipeline,
  ensureIndex,
  ensurePipeline,
  ensurePolicy,
  ensureTemplate,
} from "../opensearch/indices.ts";
import { locks, takingTurns } from "../opensearch/lock.ts";
import { Migrations } from "../opensearch/migrations.ts";
import { ensureRole, INDEX_ROLE, setMapped } from "../opensearch/security.ts";
import { settings } from "../settings.ts";
import { importDashboards } from "./dashboards.ts";
import { MulticlusterRoleBinding } from "./kind.ts";
import { LOGS, PIPELINE, PROCESSORS, SERVICE_MAP, SERVICE_MAP_MAPPINGS, SHIPPING_RIGHTS, SPANS } from "./layout.ts";

const MIGRATION_POLL_MS = 2000;

const bindingsByCluster = defineIndex(MulticlusterRoleBinding, "cluster", (binding) => [
  formatKey(resolved(binding.spec.opensearch, binding)),
]);

/** Despite its name, prepares a whole OpenSearch cluster for logs and traces. Deleting it leaves all data. */
export default reconciler({
  for: MulticlusterRoleBinding,
  settings,
  watches: [watchOpenSearch((binding: MulticlusterRoleBinding) => binding.spec.opensearch)],
  reads: [{ kind: Secret, live: true }],
  writes: [{ kind: Certificate, optional: true }, locks],
  indexes: [bindingsByCluster],

  reconcile: takingTurns(
    withReport(stateAndConditions, async (binding, ctx, report) => {
      const { spec } = binding;
      if (spec.opensearchExternalURL) report.unsupported("spec.opensearchExternalURL");
      const address = resolved(spec.opensearch, binding);
      // Two would undo each other's retention.
      const [oldest = binding] = (await ctx.lookup(bindingsByCluster, formatKey(address))).sort(byAge);
      if (byAge(oldest, binding) < 0) {
        throw new NameTakenError(`the older MulticlusterRoleBinding ${formatKey(oldest.metadata)} has this cluster`);
      }
      const server = await connect(ctx, address);
      const { api, cluster } = server;

      const login = await adminLogin(ctx, cluster);
      report.conceal(login.password);
      await applyCertificate(ctx, cluster, login.username);
      await setMapped(ctx, server, { role: "all_access", user: login.username }, true);
      await ensureRole(server, INDEX_ROLE, SHIPPING_RIGHTS);

      const ages = { rolloverSize: "20gb", deleteAge: spec.opensearchConfig?.indexRetention || "7d" };
      await ensurePolicy(api, SPANS.policy, { ...ages, pattern: SPANS.pattern, coldAge: "2d" });
      await ensurePolicy(api, LOGS.policy, { ...ages, pattern: LOGS.pattern });
      await ensurePipeline(api, PIPELINE, PROCESSORS);
      await ensureTemplate(api, "logs_rollover_mapping", LOGS);
      await ensureTemplate(api, "span-mapping", SPANS);
      await ensureDefaultPipeline(api, LOGS.pattern, PIPELINE);

      const migrations = new Migrations(binding, report);
      for (const series of [LOGS, SPANS]) await report.attempt(() => migrations.advance(api, series));
      report.set({ migrations: migrations.status });

      await ensureIndex(api, SERVICE_MAP, SERVICE_MAP_MAPPINGS);
      if (cluster.spec.dashboards?.enable) await importDashboards(ctx, server, login);
      return migrations.isCopying ? { requeueAfter: MIGRATION_POLL_MS } : recheck(ctx);
    }),
  ),
});

async function adminLogin(ctx: Context, cluster: OpenSearchCluster): Promise<{ username: string; password: string }> {
  const name = cluster.spec.security?.config?.adminCredentialsSecret?.name;
  const { username, password } = (name && (await readSecret(ctx, { namespace: namespaceOf(cluster), name }))) || {};
  if (username && password) return { username, password };
  throw new Error("the cluster's security.config.adminCredentialsSecret must name a Secret with username and password");
}

/** It belongs to the cluster, which is always in its namespace and outlives the binding. */
async function applyCertificate(ctx: Context, cluster: OpenSearchCluster, user: string): Promise<void> {
  // That one exists: it is what the pack itself logs in with.
  if (user === "admin") return;
  const { name, ...identity } = clientCertificate(cluster.metadata.name, user);
  const issuerRef = { group: "cert-manager.io", kind: "Issuer", name: `opensearch-${cluster.metadata.name}-http` };
  const spec = { ...identity, secretName: name, privateKey: PRIVATE_KEY, issuerRef };
  const metadata = { name, namespace: namespaceOf(cluster) };
  await withCertManager(ctx.apply(Certificate, { metadata, spec }, { owner: cluster }));
}

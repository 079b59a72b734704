import {
  applySecret,
  awaitedRollout,
  byNamespace,
  ConfigMap,
  Deployment,
  generateOnce,
  hashOf,
  Ingress,
  nativeOwnership,
  PersistentVolumeClaim,
  randomPassword,
  reconciler,
  requireOldest,
  Secret,
  Service,
  ServiceAccount,
  TerminalError,
  unredacted,
  volumeClaim,
  WaitingError,
  withReport,
  type Context,
} from "watchbill";
import { pruned, watchNamed } from "../../children.ts";
import { settings } from "../../settings.ts";
import { ACCOUNT, applyDeployment, CLAIM, CONFIG, DEPLOYMENT, proxyVariables } from "./deployment.ts";
import { renderIni } from "./ini.ts";
import { ADMIN, DATA_SOURCES, Grafana, LAST_CONFIG, phaseAndMessage, type GrafanaSpec } from "./kinds.ts";
import { ingressOf, serviceOf } from "./network.ts";
import { dashboardFilter, unsupportedIn } from "./scope.ts";

const grafanasByNamespace = byNamespace(Grafana);

/** Runs a Grafana server. Its data sources come from `grafana-data-source`, and its plugins from `grafana-selection`. */
export default reconciler({
  for: Grafana,
  settings,
  // No change of the spec may destroy the data, or the admin's password that is stored with it.
  owns: [...pruned(ConfigMap, ServiceAccount, Service, Ingress, Deployment), Secret, PersistentVolumeClaim],
  watches: [watchNamed(ConfigMap, CONFIG, DATA_SOURCES)],
  indexes: [grafanasByNamespace],

  reconcile: withReport(phaseAndMessage, async (redacted, ctx, report) => {
    const grafana = await unredacted(ctx, Grafana, redacted);
    const { spec } = grafana;
    report.unsupported(...unsupportedIn(spec));
    const deployed = await ctx.get(Deployment, DEPLOYMENT);
    const isOurs = deployed && nativeOwnership.isController(grafana, deployed);
    report.set({ readyReplicas: isOurs ? deployed.status?.readyReplicas : undefined });
    dashboardFilter(spec);
    const { ini, credentials } = renderIni(spec.config);
    const config = hashOf(ini);
    await requireOldest(ctx, grafanasByNamespace, grafana);
    const metadata = { name: CONFIG, annotations: { [LAST_CONFIG]: config } };
    await ctx.apply(ConfigMap, { metadata, data: { "grafana.ini": ini } });

    const [secretHash, service, admin] = await Promise.all([
      applySecret(ctx, { name: CONFIG }, { ...credentials, ...proxyVariables(spec) }),
      // Never made again: only a create would show that a new clusterIP is taken, and by then the old Service is gone.
      ctx.apply(Service, serviceOf(grafana)),
      keepAdmin(ctx, spec),
      applyAccount(ctx, spec),
      applyClaim(ctx, spec),
    ]);
    report.set({ previousServiceName: service.metadata.name });
    if (spec.ingress?.enabled)
      await report.attempt(() => ctx.apply(Ingress, ingressOf(grafana, service.metadata.name)));

    const dataSources = (await ctx.get(ConfigMap, DATA_SOURCES))?.metadata.annotations?.[LAST_CONFIG];
    if (!dataSources) throw new WaitingError(`waiting for ConfigMap ${DATA_SOURCES}`);
    const applied = await applyDeployment(ctx, grafana, {
      config,
      dataSources,
      credentials: [secretHash, admin],
      deployed,
    });
    report.set({ readyReplicas: applied.status?.readyReplicas });
    const awaited = awaitedRollout(applied);
    if (awaited) report.waiting(awaited);
    if (applied.spec?.replicas === 0) report.waiting("spec.deployment.replicas is 0");
  }),
});

async function keepAdmin(ctx: Context, { config, deployment }: GrafanaSpec): Promise<object | undefined> {
  if (deployment?.skipCreateAdminAccount) return undefined;
  const { admin_user: user, admin_password: password } = (config?.security ?? {}) as Record<string, string | number>;
  const given = { [ADMIN.user]: String(user || "admin"), ...(password && { [ADMIN.password]: String(password) }) };
  return generateOnce(ctx, { name: ADMIN.secret }, { [ADMIN.password]: randomPassword }, { derive: () => given });
}

async function applyAccount(ctx: Context, { serviceAccount = {} }: GrafanaSpec): Promise<void> {
  const { skip, labels, annotations, imagePullSecrets } = serviceAccount;
  if (!skip) await ctx.apply(ServiceAccount, { metadata: { name: ACCOUNT, labels, annotations }, imagePullSecrets });
}

async function applyClaim(ctx: Context, { dataStorage }: GrafanaSpec): Promise<void> {
  if (!dataStorage) return;
  const { size, class: storageClass, accessModes, volumeName, labels, annotations } = dataStorage;
  if (!size) throw new TerminalError("spec.dataStorage.size: expected a size such as 10Gi");
  const { spec } = volumeClaim(CLAIM, size, { storageClass, accessModes });
  const metadata = { name: CLAIM, labels, annotations };
  await ctx.apply(PersistentVolumeClaim, { metadata, spec: { ...spec, volumeName: volumeName || undefined } });
}

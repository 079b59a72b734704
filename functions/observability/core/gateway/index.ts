import {
  byNamespace,
  ClusterRoleBinding,
  ConfigMap,
  Deployment,
  Endpoints,
  fieldsOutside,
  reconciler,
  requireOldest,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
  unredacted,
  watch,
  withReport,
} from "watchbill";
import { ClusterIssuer, ownedCertificates } from "../../cert-manager.ts";
import { CLEANUP, deleteChild, deleteDistant, distant, pruned, watchNamed } from "../../children.ts";
import { imageOf } from "../../images.ts";
import { natsWiring, watchNats } from "../../nats.ts";
import { applyMonitor, ownedMonitors } from "../../prometheus.ts";
import { settings } from "../../settings.ts";
import { stateAndMessage } from "../../status.ts";
import { applyAlerting } from "./alerting.ts";
import {
  applyCertificates,
  applyIngressCertificate,
  releaseRootIssuer,
  ROOT_ISSUER,
  ROOT_SECRET,
  SERVING_SECRET,
} from "./certificates.ts";
import { gatewayConfig, portsOf } from "./config.ts";
import { applyEtcd } from "./etcd.ts";
import { Gateway } from "./kind.ts";
import { ACCOUNT, applyRights, GRANTING } from "./rbac.ts";
import {
  applyDeployment,
  monitor,
  NAME,
  privateServices,
  PUBLIC_SERVICE,
  publicService,
  selector,
} from "./workload.ts";

const LEGACY_SERVICES = ["opni-monitoring", "opni-monitoring-internal"];
const gatewaysByNamespace = byNamespace(Gateway);

/** Runs Opni's gateway, with its certificates, its etcd and, if asked, Alertmanager. */
export default reconciler({
  for: Gateway,
  settings,
  owns: [
    ...pruned(ConfigMap, Secret, Service, ServiceAccount, Role, RoleBinding, Deployment, StatefulSet),
    distant(ClusterRoleBinding),
    ...ownedCertificates,
    ownedMonitors,
  ],
  writes: [{ kind: ClusterIssuer, optional: true }],
  watches: [
    watchNats((gateway: Gateway) => gateway.spec.natsCluster?.name),
    watchNamed(Secret, ROOT_SECRET, SERVING_SECRET),
    watchNamed(Endpoints, PUBLIC_SERVICE),
    // To take over once an older Gateway's children have gone.
    watchNamed(ServiceAccount, ACCOUNT),
    watch(ClusterIssuer, { optional: true, references: () => [{ name: ROOT_ISSUER }] }),
  ],
  indexes: [gatewaysByNamespace],
  permissions: GRANTING,
  finalizer: CLEANUP,

  reconcile: withReport(stateAndMessage, async (redacted, ctx, report) => {
    report.set({ ready: false });
    const gateway = await unredacted(ctx, Gateway, redacted);
    const { spec } = gateway;
    report.unsupported(...fieldsOutside(spec.auth?.noauth, { grafanaHostname: true }, "spec.auth.noauth"));
    const ports = portsOf(gateway);
    const config = gatewayConfig(gateway, ports);
    const image = imageOf(spec.image, ctx.settings.opniImage);
    await requireOldest(ctx, gatewaysByNamespace, gateway);
    await ctx.apply(ServiceAccount, { metadata: { name: ACCOUNT, labels: selector } });

    const [exposed, isIssued] = await Promise.all([
      report.attempt(() => ctx.apply(Service, publicService(gateway, ports))),
      report.attempt(() => applyIngressCertificate(ctx)),
      report.attempt(() => applyCertificates(ctx, gateway)),
      report.attempt(() => applyRights(ctx, gateway)),
      report.attempt(() => applyEtcd(ctx, gateway)),
      spec.alerting.enabled && report.attempt(() => applyAlerting(ctx, gateway, image)),
      report.attempt(() => applyMonitor(ctx, report, monitor(ports))),
      report.attempt(async () => {
        await ctx.apply(ConfigMap, { metadata: { name: NAME, labels: selector }, data: { "config.yaml": config } });
        for (const desired of privateServices(ports)) await ctx.apply(Service, desired);
        for (const name of LEGACY_SERVICES) await deleteChild(ctx, gateway, Service, name);
        const nats = await natsWiring(ctx, spec.natsCluster?.name);
        await applyDeployment(ctx, gateway, { image, ports, config, nats });
      }),
    ]);
    if (isIssued === false) report.waiting("waiting for cert-manager to issue the certificates");

    const subsets = (await ctx.get(Endpoints, PUBLIC_SERVICE))?.subsets ?? [];
    const endpoints = subsets.flatMap(({ addresses = [] }) => addresses);
    const loadBalancer = exposed?.status?.loadBalancer?.ingress?.[0];
    const isReachable = endpoints.length > 0 && (spec.serviceType !== "LoadBalancer" || !!loadBalancer);
    report.set({
      ...image,
      serviceName: exposed?.metadata.name,
      endpoints,
      loadBalancer,
      ready: !!isIssued && isReachable,
    });
  }),

  async finalize(gateway, ctx) {
    await deleteDistant(ctx, gateway, ClusterRoleBinding);
    await releaseRootIssuer(ctx);
  },
});

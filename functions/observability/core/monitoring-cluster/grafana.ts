import { overlay, type Context } from "watchbill";
import { namespaceOf, PART_OF_OPNI } from "../../children.ts";
import type { Settings } from "../../settings.ts";
import { hostnameOf, type Gateway } from "../gateway/kind.ts";
import { Grafana, GrafanaDashboard, GrafanaDataSource, type DataSource, type GrafanaSpec } from "../grafana/kinds.ts";
import { unsupportedIn } from "../grafana/scope.ts";
import { builtInDashboards } from "./dashboards.ts";
import type { MonitoringCluster } from "./kind.ts";
import { genericOauth } from "./oauth.ts";

const OAUTH = "auth.generic_oauth";
const CERTIFICATE = "grafana-datasource-cert";

export function unsupportedGrafana({ spec: { grafana = {} } }: MonitoringCluster): string[] {
  const inline = unsupportedIn({ ...grafana, enabled: undefined, hostname: undefined } as GrafanaSpec);
  const paths = [...inline, ...(grafana.config?.[OAUTH] ? [`spec.config.${OAUTH}`] : [])];
  return paths.map((path) => path.replace("spec.", "spec.grafana."));
}

/** The Grafana, its data sources and its dashboards: resources that other functions of this part reconcile. */
export async function applyGrafana(
  ctx: Context<Settings>,
  cluster: MonitoringCluster,
  gateway: Gateway,
): Promise<void> {
  const labels = {
    "app.kubernetes.io/name": "grafana",
    ...PART_OF_OPNI,
    "app.kubernetes.io/instance": cluster.metadata.name,
  };
  const spec = grafanaSpec(cluster, gateway, labels);
  spec.config = { ...spec.config, [OAUTH]: await genericOauth(ctx, gateway) };
  await ctx.apply(Grafana, { metadata: { name: "opni", labels }, spec });
  await ctx.apply(GrafanaDataSource, {
    metadata: { name: "opni", labels },
    spec: { name: "opni-datasources", datasources: dataSources(namespaceOf(cluster)) },
  });
  await Promise.all(
    builtInDashboards().map(({ name, json }) => {
      const useAsHomeDashboard = name === "opni-home" || undefined;
      return ctx.apply(GrafanaDashboard, {
        metadata: { name: `${name}.json`, labels },
        spec: { json, useAsHomeDashboard },
      });
    }),
  );
}

function grafanaSpec(cluster: MonitoringCluster, gateway: Gateway, matchLabels: Record<string, string>): GrafanaSpec {
  const { enabled: _enabled, hostname, ...own } = cluster.spec.grafana ?? {};
  const host = hostname?.replace(/^\w+:\/\/|\/$/g, "") || `grafana.${hostnameOf(gateway)}`;
  const defaults: GrafanaSpec = {
    baseImage: "grafana/grafana:latest",
    client: { preferService: true },
    dashboardLabelSelector: [{ matchLabels }],
    config: {
      server: { domain: host, root_url: `https://${host}` },
      auth: { disable_login_form: true },
      unified_alerting: { enabled: true },
      alerting: { enabled: false },
    },
    deployment: {
      securityContext: { fsGroup: 472 },
      env: [{ name: "GF_INSTALL_PLUGINS", value: "grafana-polystat-panel,marcusolsson-treemap-panel" }],
    },
    secrets: [CERTIFICATE],
    // Joined to the user's, the default mode would ask for a volume that has both.
    dataStorage: { size: "10Gi", accessModes: own.dataStorage?.accessModes ? [] : ["ReadWriteOnce"] },
  };
  const spec = overlay(defaults, own, "concatenate");
  return spec.ingress ? { ...spec, ingress: { ...spec.ingress, hostname: spec.ingress.hostname || host } } : spec;
}

function dataSources(namespace: string): DataSource[] {
  const source = (identity: DataSource, jsonData: object): DataSource => ({
    ...identity,
    access: "proxy",
    url: `https://opni-internal.${namespace}.svc:8080/api/prom`,
    withCredentials: true,
    jsonData: { ...jsonData, oauthPassThru: true, tlsAuthWithCACert: true },
    secureJsonData: { tlsCACert: `$__file{/etc/grafana-secrets/${CERTIFICATE}/ca.crt}` },
  });
  return [
    source({ name: "Opni", type: "prometheus", isDefault: true }, { alertmanagerUid: "opni_alertmanager" }),
    source({ name: "Opni Alertmanager", type: "alertmanager", uid: "opni_alertmanager" }, { implementation: "cortex" }),
  ];
}

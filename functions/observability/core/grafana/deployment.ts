import {
  applyOrRecreate,
  Deployment,
  envVars,
  fromSecret,
  overlay,
  PrivateEnv,
  Secret,
  unexpanded,
  workload,
  type Context,
  type Mount,
  type ObjectOf,
  type Probe,
} from "watchbill";
import { deleteChild } from "../../children.ts";
import { withoutSecrets } from "../../user-containers.ts";
import { CREDENTIALS_DIRECTORY, PATHS } from "./ini.ts";
import { ADMIN, DATA_SOURCES, portOf, schemeOf, type Grafana, type GrafanaSpec } from "./kinds.ts";

/** A ConfigMap, and a Secret for the credentials among its settings. */
export const CONFIG = "grafana-config";
export const DEPLOYMENT = "grafana-deployment";
export const ACCOUNT = "grafana-serviceaccount";
export const CLAIM = "grafana-pvc";
export const selector = { app: "grafana" };

const PLUGINS = "GRAFANA_PLUGINS";
const RESOURCES = { requests: { cpu: "100m", memory: "256Mi" }, limits: { cpu: "500m", memory: "1024Mi" } };
// The client's types know only whole numbers here.
const QUARTER = "25%" as never;

export interface Inputs {
  /** The hashes of the files. */
  config: string;
  dataSources: string;
  /** All else that the pod reads only at start. A salted hash must be among it. */
  credentials: unknown;
  /** As it is now. */
  deployed: ObjectOf<typeof Deployment> | undefined;
}

/** Proxy URLs may hold a password, so they reach the container through the Secret. */
export function proxyVariables({ deployment }: GrafanaSpec): Record<string, string> {
  const { enabled, url, secureUrl } = deployment?.httpProxy ?? {};
  return enabled ? { ...(url && { HTTP_PROXY: url }), ...(secureUrl && { HTTPS_PROXY: secureUrl }) } : {};
}

export async function applyDeployment(
  ctx: Context,
  grafana: Grafana,
  inputs: Inputs,
): Promise<ObjectOf<typeof Deployment>> {
  const { spec } = grafana;
  const hidden = new PrivateEnv("grafana-env");
  const { deployment = {} } = spec;
  const { affinity, hostNetwork, nodeSelector, priorityClassName, securityContext, tolerations, httpProxy } =
    deployment;
  const port = portOf(grafana);
  const probe = (defaults: Probe, { scheme, ...own }: GrafanaSpec["livenessProbeSpec"] = {}): Probe => ({
    ...overlay(defaults, own),
    httpGet: { path: "/api/health", port, scheme: scheme || schemeOf(grafana).toUpperCase() },
  });
  const proxies = envVars({
    ...Object.fromEntries(Object.keys(proxyVariables(spec)).map((name) => [name, fromSecret(CONFIG, name)])),
    NO_PROXY: httpProxy?.enabled && httpProxy.noProxy ? unexpanded(httpProxy.noProxy) : undefined,
  });
  const adminKeys = deployment.skipCreateAdminAccount ? [] : [ADMIN.user, ADMIN.password];
  const shared = userMounts(spec);
  const plugins = { name: "grafana-plugins", mountPath: PATHS.plugins, emptyDir: {} };

  const server = {
    name: "grafana",
    image: spec.baseImage || "docker.io/grafana/grafana:7.5.16",
    args: ["-config=/etc/grafana/grafana.ini"],
    ports: [{ name: "grafana-http", containerPort: port }],
    env: [
      ...envVars({ LAST_CONFIG: inputs.config, LAST_DATASOURCES: inputs.dataSources }),
      ...adminKeys.map((name) => ({ name, valueFrom: fromSecret(ADMIN.secret, name) })),
      ...proxies,
      ...hidden.hideAll(deployment.env),
    ],
    envFrom: deployment.envFrom,
    resources: spec.resources ?? RESOURCES,
    securityContext: deployment.containerSecurityContext,
    livenessProbe: probe({ initialDelaySeconds: 60, timeoutSeconds: 30, failureThreshold: 10 }, spec.livenessProbeSpec),
    readinessProbe: probe({ initialDelaySeconds: 5, timeoutSeconds: 3, failureThreshold: 1 }, spec.readinessProbeSpec),
    mounts: [...ownMounts(spec), plugins, ...shared],
    volumeMounts: deployment.extraVolumeMounts,
  };
  const installer = {
    name: "grafana-plugins-init",
    image: spec.initImage || "quay.io/grafana-operator/grafana_plugins_init:0.0.6",
    env: [{ name: PLUGINS, value: pluginList(grafana, inputs.deployed) }, ...proxies],
    resources: spec.initResources,
    securityContext: deployment.containerSecurityContext,
    mounts: [{ ...plugins, mountPath: "/opt/plugins" }],
  };
  const annotations = { "prometheus.io/scrape": "true", "prometheus.io/port": String(port), ...deployment.annotations };
  const initContainers = [installer, ...withoutSecrets(deployment.extraInitContainers, hidden)];
  const sidecars = withoutSecrets(spec.containers, hidden).map((sidecar) => ({ ...sidecar, mounts: shared }));
  const variables = await hidden.apply(ctx);
  const desired = workload(
    {
      name: DEPLOYMENT,
      selector,
      labels: deployment.labels,
      annotations,
      podAnnotations: annotations,
      restartOn: [inputs.credentials, variables],
      pod: {
        ...{ affinity, hostNetwork, nodeSelector, priorityClassName, securityContext, tolerations },
        serviceAccountName: ACCOUNT,
        terminationGracePeriodSeconds: deployment.terminationGracePeriodSeconds,
        initContainers,
        containers: [server, ...sidecars],
        volumes: deployment.extraVolumes,
      },
    },
    {
      replicas: deployment.replicas ?? 1,
      strategy: deployment.strategy ?? {
        type: "RollingUpdate",
        rollingUpdate: { maxSurge: QUARTER, maxUnavailable: QUARTER },
      },
    },
  );
  const applied = await applyOrRecreate(ctx, Deployment, desired);
  if (!variables) await deleteChild(ctx, grafana, Secret, hidden.secret);
  return applied;
}

/** A status that was lost says nothing about plugins, so the pod keeps its own until the list is back. */
function pluginList({ status }: Grafana, deployed: Inputs["deployed"]): string {
  if (status?.installedPlugins) return status.installedPlugins.map(({ name, version }) => `${name}:${version}`).join();
  const [installer] = deployed?.spec?.template.spec?.initContainers ?? [];
  return installer?.env?.find(({ name }) => name === PLUGINS)?.value ?? "";
}

function ownMounts({ dataStorage }: GrafanaSpec): Mount[] {
  const data = dataStorage ? { persistentVolumeClaim: { claimName: CLAIM } } : { emptyDir: {} };
  const sources = [{ configMap: { name: DATA_SOURCES } }, { secret: { name: DATA_SOURCES } }];
  return [
    { name: CONFIG, mountPath: "/etc/grafana/", configMap: { name: CONFIG } },
    { name: "grafana-credentials", mountPath: CREDENTIALS_DIRECTORY, secret: { secretName: CONFIG } },
    { name: "grafana-data", mountPath: PATHS.data, ...data },
    { name: "grafana-logs", mountPath: PATHS.logs, emptyDir: {} },
    { name: DATA_SOURCES, mountPath: `${PATHS.provisioning}datasources`, projected: { sources } },
    ...["plugins", "dashboards", "notifiers"].map((folder) => ({
      name: `grafana-provision-${folder}`,
      mountPath: PATHS.provisioning + folder,
      emptyDir: {},
    })),
  ];
}

/** Volumes are numbered, since an object's name may be too long for one, or hold dots. */
function userMounts({ secrets, configMaps }: GrafanaSpec): Mount[] {
  return [
    ...[...new Set(secrets)].map((secretName, at) => ({
      name: `secret-${at}`,
      mountPath: `/etc/grafana-secrets/${secretName}`,
      secret: { secretName, optional: true },
    })),
    ...[...new Set(configMaps)].map((name, at) => ({
      name: `configmap-${at}`,
      mountPath: `/etc/grafana-configmaps/${name}`,
      configMap: { name },
    })),
  ];
}

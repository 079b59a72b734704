import {
  containerPorts,
  envVars,
  unexpanded,
  volumeClaim,
  workload,
  type ContainerPlan,
  type DesiredOf,
  type EnvVar,
  type Mount,
  type PodPlan,
  type Service,
  type StatefulSet,
} from "watchbill";
import { FORWARD_PORT } from "../fluent-bit-syntax.ts";
import { MOUNTED_AT } from "../fluentd/secrets.ts";
import { imageFrom, podAnnotations, podSettings, suffixed, tlsMounts, volumeFrom, type Deployed } from "./agent.ts";
import { APP_CONFIG, ETC, fluentdScrape, RPC_ENDPOINT, TLS_FILES } from "./fluentd-files.ts";
import type { Fluentd } from "./kind.ts";

/** What Fluentd and its check have in common. `secrets` names those with the base files and the mounted files. */
export function fluentdPod(
  agent: Deployed<Fluentd>,
  secrets: { etc: string; output: string },
  { mounts = [], ...own }: Partial<ContainerPlan>,
): PodPlan {
  const { spec } = agent;
  const container = {
    name: "fluentd",
    ...imageFrom(spec.image, "ghcr.io/banzaicloud/fluentd", "v1.14.4-alpine-2"),
    resources: spec.resources ?? {
      requests: { cpu: "500m", memory: "100M" },
      limits: { cpu: "1000m", memory: "400M" },
    },
    securityContext: spec.security?.securityContext,
    ...own,
    env: [...envVars({ BUFFER_PATH: "/buffers" }), ...(own.env ?? [])],
    mounts: [
      { name: "config", mountPath: ETC, secret: { secretName: secrets.etc } },
      { name: "output-secret", mountPath: MOUNTED_AT, secret: { secretName: secrets.output } },
      ...tlsMounts(spec.tls, TLS_FILES),
      ...mounts,
    ],
  };
  const settings = podSettings(agent);
  return { ...settings, securityContext: { fsGroup: 101, ...settings.securityContext }, containers: [container] };
}

export function statefulSet(
  agent: Deployed<Fluentd>,
  env: EnvVar[],
  restartOn: unknown,
): DesiredOf<typeof StatefulSet> {
  const { spec, metadata, selector } = agent;
  const { enabled = true, path = "/fluentd/log/out", age = "10", size = "10485760" } = spec.fluentOutLogrotate ?? {};
  const logging = ["fluentd", "-o", path, "--log-rotate-age", age, "--log-rotate-size", size];
  const { pvc, ...elsewhere } = spec.bufferStorageVolume ?? {};
  const hasClaim = !spec.disablePvc && !pvc?.source && !elsewhere.hostPath && !elsewhere.emptyDir;
  const usual = volumeClaim(`${metadata.name}-buffer`, "20Gi");
  const claim = { ...usual, spec: { ...usual.spec, ...pvc?.spec } };
  const buffers = hasClaim
    ? { name: claim.metadata.name }
    : { name: "buffers", ...volumeFrom(spec.disablePvc ? elsewhere : spec.bufferStorageVolume) };
  const app: Mount = { name: "app-config", mountPath: APP_CONFIG, secret: { secretName: suffixed(agent, "app").name } };
  const scrape = fluentdScrape(spec);

  const pod = fluentdPod(
    agent,
    { etc: metadata.name, output: suffixed(agent, "output").name },
    {
      args: enabled ? logging.map((argument) => unexpanded(String(argument))) : undefined,
      ports: containerPorts({ "fluent-input": FORWARD_PORT, monitor: scrape?.port }),
      livenessProbe: spec.livenessProbe,
      readinessProbe: spec.readinessProbe,
      env,
      mounts: [app, { ...buffers, mountPath: "/buffers" }],
    },
  );
  const reloader = {
    name: "config-reloader",
    ...imageFrom(spec.configReloaderImage, "jimmidyson/configmap-reload", "v0.4.0"),
    args: [`-volume-dir=${ETC}`, `-volume-dir=${APP_CONFIG}`, `-webhook-url=http://${RPC_ENDPOINT}/api/config.reload`],
    securityContext: spec.security?.securityContext,
    mounts: [{ name: "config", mountPath: ETC }, app],
  };
  const pullSecrets = [spec.image, spec.configReloaderImage].flatMap((image) => image?.imagePullSecrets ?? []);
  const imagePullSecrets =
    pullSecrets.length > 0 ? [...new Map(pullSecrets.map((one) => [one.name, one])).values()] : undefined;
  return workload(
    {
      ...metadata,
      selector,
      restartOn,
      podAnnotations: podAnnotations(spec, scrape),
      pod: { ...pod, imagePullSecrets, containers: [...pod.containers, reloader] },
    },
    {
      replicas: spec.scaling?.replicas,
      serviceName: suffixed(agent, "headless").name,
      volumeClaimTemplates: hasClaim ? [claim] : undefined,
    },
  );
}

export function services(agent: Deployed<Fluentd>): DesiredOf<typeof Service>[] {
  const ports = ["TCP", "UDP"].map((protocol) => ({
    name: `${protocol.toLowerCase()}-fluentd`,
    protocol,
    port: FORWARD_PORT,
    targetPort: FORWARD_PORT,
  }));
  const spec = { selector: agent.selector, ports };
  return [
    { metadata: agent.metadata, spec },
    { metadata: suffixed(agent, "headless"), spec: { ...spec, clusterIP: "None" } },
  ];
}

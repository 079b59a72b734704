import { generateKeyPair } from "node:crypto";
import { promisify } from "node:util";
import {
  containerPorts,
  envVars,
  fromField,
  fromSecret,
  generateOnce,
  randomPassword,
  service,
  Service,
  StatefulSet,
  volumeClaim,
  workload,
  type Context,
  type EnvVar,
} from "watchbill";
import { namespaceOf, PART_OF_OPNI } from "../../children.ts";
import type { Gateway } from "./kind.ts";

const CERTS = "/opt/bitnami/etcd/certs";
const selector = { "app.kubernetes.io/name": "etcd", ...PART_OF_OPNI };
const ports = { client: 2379, peer: 2380 };

export async function applyEtcd(ctx: Context, gateway: Gateway): Promise<void> {
  const { nodeSelector, tolerations, image } = gateway.spec;
  const credentials = [
    await generateOnce(ctx, { name: "etcd", labels: selector }, { "etcd-root-password": randomPassword }),
    await generateOnce(ctx, { name: "etcd-jwt-token", labels: selector }, { "jwt-token.pem": newSigningKey }),
  ];
  const probe = { exec: { command: ["/opt/bitnami/scripts/etcd/healthcheck.sh"] }, timeoutSeconds: 5 };
  const container = {
    name: "etcd",
    image: "docker.io/bitnami/etcd:3",
    env: environment(namespaceOf(gateway)),
    ports: containerPorts(ports),
    securityContext: { runAsUser: 1001, runAsNonRoot: true },
    livenessProbe: { ...probe, initialDelaySeconds: 60, periodSeconds: 30, failureThreshold: 5 },
    readinessProbe: { ...probe, periodSeconds: 10 },
    mounts: [
      { name: "data", mountPath: "/bitnami/etcd" },
      { name: "jwt-token", mountPath: `${CERTS}/token/`, readOnly: true, secret: { secretName: "etcd-jwt-token" } },
      {
        name: "certs",
        mountPath: `${CERTS}/client/`,
        readOnly: true,
        secret: { secretName: "etcd-serving-cert-keys" },
      },
    ],
  };
  const pod = {
    securityContext: { fsGroup: 1001 },
    imagePullSecrets: image?.imagePullSecrets,
    nodeSelector,
    tolerations,
    containers: [container],
  };
  const set = workload(
    // The signing key salts the password's hash.
    { name: "etcd", selector, pod, restartOn: credentials },
    {
      replicas: 1,
      serviceName: "etcd-headless",
      podManagementPolicy: "Parallel",
      volumeClaimTemplates: [volumeClaim("data", "20Gi")],
      persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete", whenScaled: "Retain" },
    },
  );
  const headless = { clusterIP: "None", publishNotReadyAddresses: true };
  await ctx.apply(Service, service({ name: "etcd", selector, ports }));
  await ctx.apply(Service, service({ name: "etcd-headless", selector, ports, ...headless }));
  await ctx.apply(StatefulSet, set);
}

async function newSigningKey(): Promise<string> {
  const { privateKey } = await promisify(generateKeyPair)("rsa", { modulusLength: 2048 });
  return privateKey.export({ type: "pkcs1", format: "pem" }).toString();
}

function environment(namespace: string): EnvVar[] {
  const domain = `etcd-headless.${namespace}.svc.cluster.local`;
  return envVars({
    MY_POD_IP: fromField("status.podIP"),
    MY_POD_NAME: fromField("metadata.name"),
    MY_STS_NAME: "etcd",
    ETCDCTL_API: 3,
    ALLOW_NONE_AUTHENTICATION: "no",
    ETCD_ON_K8S: "yes",
    ETCD_START_FROM_SNAPSHOT: "no",
    ETCD_DISASTER_RECOVERY: "no",
    ETCD_NAME: "$(MY_POD_NAME)",
    ETCD_DATA_DIR: "/bitnami/etcd/data",
    ETCD_LOG_LEVEL: "info",
    ETCD_ROOT_PASSWORD: fromSecret("etcd", "etcd-root-password"),
    ETCD_AUTH_TOKEN: `jwt,priv-key=${CERTS}/token/jwt-token.pem,sign-method=RS256,ttl=10m`,
    ETCD_LISTEN_CLIENT_URLS: "https://0.0.0.0:2379",
    ETCD_LISTEN_PEER_URLS: "http://0.0.0.0:2380",
    ETCD_ADVERTISE_CLIENT_URLS: `https://$(MY_POD_NAME).${domain}:2379,https://etcd.${namespace}.svc.cluster.local:2379`,
    ETCD_INITIAL_ADVERTISE_PEER_URLS: `http://$(MY_POD_NAME).${domain}:2380`,
    ETCD_CLUSTER_DOMAIN: domain,
    ETCD_CERT_FILE: `${CERTS}/client/tls.crt`,
    ETCD_KEY_FILE: `${CERTS}/client/tls.key`,
    ETCD_TRUSTED_CA_FILE: `${CERTS}/client/ca.crt`,
    ETCD_CLIENT_CERT_AUTH: true,
  });
}

import type { NatsSettings } from "../../project/provider-schema.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import { credentialsKey, credentialsSecret, NATS_SECRETS } from "../provision/order.ts";
import type { NatsUser } from "../rights/nats-users.ts";
import { ingress, opening, PORTS, withRole } from "./network.ts";
import { hashed, object, PLATFORM, SERVICE_LABEL, type Rendered } from "./objects.ts";
import { aliveAt, clusterService, probe, replicated, resourcesOf, type Fittings, type Pod } from "./pods.ts";
import { serviceAccount } from "./rbac.ts";
import type { Settings } from "./role-pod.ts";

export const NATS_DEFAULTS = { image: "docker.io/library/nats:2.14.5-scratch", replicas: 3, storage: "10Gi" };

const HOST = `nats.${PLATFORM_NAMESPACE}.svc`;
const PEERS = `nats-peers.${PLATFORM_NAMESPACE}.svc`;
/** The last two are for port forwarding. */
export const NATS_HOSTS = [HOST, `*.${PEERS}`, "localhost", "127.0.0.1"];

const FOLDER = "/etc/watchbill/nats";

/** How a pod reaches NATS as this user, or with the Secrets that come with the user's own server. */
export function natsClient(user: NatsUser, nats: NatsSettings = {}): Fittings {
  const { url = `tls://${HOST}:${PORTS.nats}`, passwordSecret } = nats;
  const own = credentialsSecret(user);
  const wanted: [variable: string, secret: string | undefined, key: string, path?: string][] = nats.url
    ? [
        ["NATS_CREDS", nats.credentialsSecret, "user.creds"],
        ["NATS_CA", nats.caSecret, "ca.crt"],
        ["NATS_CERT", nats.clientCertificateSecret, "tls.crt"],
        ["NATS_KEY", nats.clientCertificateSecret, "tls.key"],
      ]
    : [
        ["NATS_CREDS", own, credentialsKey(user), "user.creds"],
        ["NATS_CA", own, "ca.crt"],
      ];
  const files = wanted.filter(([, secret]) => secret);
  const sources = files.map(([, name, key, path = key]) => ({ secret: { name, items: [{ key, path }] } }));
  const login = Object.entries(passwordSecret ? { NATS_USER: "username", NATS_PASSWORD: "password" } : {});
  return {
    env: [
      { name: "NATS_URL", value: url },
      ...files.map(([name, , key, path = key]) => ({ name, value: `${FOLDER}/${path}` })),
      ...login.map(([name, key]) => ({ name, valueFrom: { secretKeyRef: { name: passwordSecret, key } } })),
    ],
    mounts: files.length > 0 ? { [FOLDER]: { name: "nats", projected: { sources } } } : {},
  };
}

export function natsServer(settings: Settings): Rendered[] {
  const nats = { ...NATS_DEFAULTS, ...settings.nats };
  const namespace = PLATFORM_NAMESPACE;
  const data = { "nats.conf": configuration(nats) };
  const config = object("ConfigMap", { name: hashed("nats", data), namespace }, { data });
  const sources = [{ configMap: { name: config.metadata.name } }, { secret: { name: NATS_SECRETS.server } }];
  const pod: Pod = {
    service: PLATFORM,
    namespace,
    name: "nats",
    role: "nats",
    image: nats.image,
    imagePullSecrets: settings.imagePullSecrets,
    args: ["--config", "/etc/nats/nats.conf", "--name", "$(POD_NAME)"],
    env: [{ name: "POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } }],
    mounts: { "/etc/nats": { name: "config", projected: { sources } } },
    resources: resourcesOf("100m", "256Mi", settings.resources?.nats),
    container: {
      ports: Object.entries({ client: PORTS.nats, routes: PORTS.routes, monitor: PORTS.natsMonitor }).map(
        ([name, containerPort]) => ({ name, containerPort }),
      ),
      volumeMounts: [
        { name: "config", mountPath: "/etc/nats", readOnly: true },
        { name: "data", mountPath: "/data" },
      ],
      ...aliveAt("/varz", "monitor"),
      // A rollout takes the next node down only when this one has caught up on every stream.
      startupProbe: { ...probe("/healthz", "monitor"), periodSeconds: 2, failureThreshold: 900 },
      readinessProbe: { ...probe("/healthz?js-server-only=true", "monitor"), periodSeconds: 5 },
    },
    spec: {
      automountServiceAccountToken: false,
      securityContext: { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, fsGroupChangePolicy: "OnRootMismatch" },
      terminationGracePeriodSeconds: 60,
    },
  };
  const claim = {
    accessModes: ["ReadWriteOnce"],
    storageClassName: nats.storageClass,
    resources: { requests: { storage: nats.storage } },
  };
  const callers = {
    namespaceSelector: { matchExpressions: [{ key: SERVICE_LABEL, operator: "Exists" }] },
    podSelector: withRole("bridge", "audit", "dispatcher", "webhook", "sweeper"),
  };
  return [
    serviceAccount(pod),
    config,
    clusterService(pod, [{ name: "client", port: PORTS.nats }]),
    clusterService(pod, [{ name: "routes", port: PORTS.routes }], "nats-peers", {
      clusterIP: "None",
      // None is ready before it has found the others.
      publishNotReadyAddresses: true,
    }),
    ...replicated("StatefulSet", pod, {
      replicas: nats.replicas,
      serviceName: "nats-peers",
      podManagementPolicy: "Parallel",
      minReadySeconds: 5,
      volumeClaimTemplates: [
        { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name: "data" }, spec: claim },
      ],
    }),
    ingress(namespace, "nats", withRole("nats"), [
      opening(PORTS.nats, [callers]),
      opening(PORTS.routes, [{ podSelector: withRole("nats") }]),
    ]),
  ];
}

function configuration({
  replicas,
  storage,
  syncAlways,
}: typeof NATS_DEFAULTS & Pick<NatsSettings, "syncAlways">): string {
  const bytes = parseInt(storage) * 2 ** (storage.endsWith("Ti") ? 40 : 30);
  const certificate = 'cert_file: "/etc/nats/tls.crt", key_file: "/etc/nats/tls.key", timeout: 10';
  const routes = Array.from({ length: replicas }, (_, node) => `    "nats://nats-${node}.${PEERS}:${PORTS.routes}"`);
  const cluster = [
    "cluster {",
    "  name: watchbill",
    `  port: ${PORTS.routes}`,
    "  no_advertise: true",
    "  # A peer must show a certificate from this authority, which signs only NATS's own.",
    `  tls { ${certificate}, ca_file: "/etc/nats/ca.crt" }`,
    "  routes: [",
    ...routes,
    "  ]",
    "}",
  ];
  return [
    `port: ${PORTS.nats}`,
    `http_port: ${PORTS.natsMonitor}`,
    "max_payload: 8MB",
    "# A client's first line holds its JWT, which lists its subjects.",
    "max_control_line: 262144",
    `tls { ${certificate} }`,
    "jetstream {",
    '  store_dir: "/data"',
    `  max_file_store: ${Math.floor(0.9 * bytes)}`,
    ...(syncAlways ? ["  sync_interval: always"] : []),
    "}",
    ...(replicas > 1 ? cluster : []),
    "include accounts.conf",
    "",
  ].join("\n");
}

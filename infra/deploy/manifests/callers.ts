import { crdSourcesOf, needsConversion } from "../../crds/declared.ts";
import { crdNameOf } from "../../crds/manifest.ts";
import { watchId } from "../../nats/subjects.ts";
import { authoritySecret, configurationName } from "../../webhook/configuration.ts";
import type { Member } from "../members.ts";
import { functionName, keySecret, type Hosting } from "../providers/workload.ts";
import { CALL_KEY } from "../provision/order.ts";
import type { ServiceRole } from "../provision/sweep.ts";
import { distinct, grantsOf, type Grant } from "../rights/grants.ts";
import { serviceUser, type NatsUser } from "../rights/nats-users.ts";
import { natsClient } from "./nats.ts";
import { ingress, inNamespace, opening, PORTS, withRole } from "./network.ts";
import {
  hashed,
  namespaceOf,
  object,
  ROLE_LABEL,
  SERVICE_LABEL,
  VERSION_ANNOTATION,
  type Rendered,
} from "./objects.ts";
import { clusterService, deployment, DRAIN, HTTP_PORT, type Pod } from "./pods.ts";
import { roles, serviceAccount } from "./rbac.ts";
import { DEFAULT_REPLICAS, rolePod, type Settings } from "./role-pod.ts";

const ENDPOINTS = "/etc/watchbill/endpoints";
const KEYS = "/etc/watchbill/keys";
const CONFIGURATIONS = {
  validator: "ValidatingWebhookConfiguration",
  mutator: "MutatingWebhookConfiguration",
} as const;

export interface Caller {
  role: ServiceRole;
  user: NatsUser;
  /** The Secrets in its namespace that hold its functions' call keys. */
  keys: string[];
  objects: Rendered[];
}

/** The dispatcher or the webhook of a service, which calls `members`, and converts the kinds of `converting`. */
export function caller(
  service: string,
  role: ServiceRole,
  members: Member[],
  hosting: Hosting,
  settings: Settings,
  converting: Member[],
): Caller {
  const namespace = namespaceOf(service);
  const watches = members.flatMap(({ rights }) => rights.cached.map(watchId));
  const user = serviceUser(service, role, {
    watches: members.some(({ rights }) => rights.open) ? undefined : watches,
    hasSinks: members.some(({ definition }) => definition.type === "sink"),
  });
  const reached = members
    .filter(({ signed }) => signed)
    .map((member) => {
      const workload = hosting.workloads.find((each) => each.members.includes(member));
      return { name: member.name, url: workload?.url, key: keySecret(workload?.name ?? functionName(member.name)) };
    });
  const keys = distinct(reached.map(({ key }) => key));
  const endpoints = Object.fromEntries(reached.map(({ name, url, key }) => [name, { url, keyFile: `${KEYS}/${key}` }]));
  const data = { "endpoints.json": `${JSON.stringify(endpoints, undefined, 2)}\n` };
  const config = object("ConfigMap", { name: hashed(role, data), namespace }, { data });
  const sources = keys.map((name) => ({ secret: { name, items: [{ key: CALL_KEY, path: name }] } }));

  const base = rolePod(service, role, settings, natsClient(user, settings.nats));
  const ports = [HTTP_PORT, { name: "cache", containerPort: PORTS.cache }];
  const pod: Pod = {
    ...base,
    args: [...base.args, `--endpoints=${ENDPOINTS}/endpoints.json`, `--cache-listen=$(POD_IP):${PORTS.cache}`],
    mounts: {
      ...base.mounts,
      [ENDPOINTS]: { name: "endpoints", configMap: { name: config.metadata.name } },
      ...(sources.length > 0 && { [KEYS]: { name: "keys", projected: { sources } } }),
    },
    annotations: {
      [VERSION_ANNOTATION]: hashed(
        role,
        [...members, ...converting].map(({ version }) => version),
      ),
    },
    container: { ...base.container, ports },
  };
  // A function that runs elsewhere answers with objects, and its caller writes them.
  const grants = members.flatMap(({ url, rights }) => [...rights.caller, ...(url ? rights.own : [])]);
  const functionPods = { matchLabels: { [SERVICE_LABEL]: service, [ROLE_LABEL]: "function" } };
  const readers = distinct(hosting.workloads.map((each) => each.namespace)).map((name) =>
    inNamespace(name, functionPods),
  );
  // An empty list of sources would mean all.
  const openings = readers.length > 0 ? [opening(PORTS.cache, readers)] : [];

  const webhook = role === "webhook" ? asWebhook(pod, ports, members, hosting, converting) : undefined;
  const objects = [
    serviceAccount(pod),
    ...roles(service, pod, [...grants, ...(webhook?.grants ?? [])]),
    config,
    ...deployment(webhook?.pod ?? pod, settings.replicas ?? DEFAULT_REPLICAS),
    // No selector can name the API server.
    ingress(namespace, role, withRole(role), [...openings, ...(webhook ? [opening(PORTS.webhook)] : [])]),
    ...(webhook?.objects ?? []),
  ];
  return { role, user, keys, objects };
}

function asWebhook(
  pod: Pod,
  ports: object[],
  members: Member[],
  { via }: Hosting,
  converting: Member[],
): { pod: Pod; grants: Grant[]; objects: Rendered[] } {
  const { service, namespace } = pod;
  const name = configurationName(service);
  const used = Object.entries(CONFIGURATIONS).flatMap(([type, kind]) =>
    members.some(({ definition }) => definition.type === type) ? kind : [],
  );
  // Both, whichever it uses: the pods must empty one whose last function has gone. Neither can be created by a patch.
  const configurations = {
    apiGroups: ["admissionregistration.k8s.io"],
    resources: Object.values(CONFIGURATIONS).map((kind) => `${kind.toLowerCase()}s`),
    resourceNames: [name],
  };
  const authority = { apiGroups: [""], resources: ["secrets"], resourceNames: [authoritySecret(service)] };
  const converted = converting.flatMap(({ definition }) => crdSourcesOf(definition).filter(needsConversion));
  const crds = { apiGroups: ["apiextensions.k8s.io"], resources: ["customresourcedefinitions"] };
  return {
    pod: {
      ...pod,
      args: [
        ...pod.args,
        `--webhook-url=https://${pod.name}.${namespace}.svc`,
        `--webhook-listen=$(POD_IP):${PORTS.webhook}`,
        `--namespace=${namespace}`,
        ...via.map((other) => `--webhook-exempt=${other}`),
      ],
      container: {
        ...pod.container,
        ports: [...ports, { name: "webhook", containerPort: PORTS.webhook }],
        // The port opens once there is a certificate, and stays open while NATS is down.
        readinessProbe: { tcpSocket: { port: "webhook" }, periodSeconds: 1, timeoutSeconds: 5 },
        ...DRAIN,
      },
      spec: { terminationGracePeriodSeconds: 50 },
    },
    grants: [
      ...grantsOf({ ...configurations, verbs: ["get", "patch"] }),
      ...grantsOf({ ...authority, verbs: ["get", "create", "patch"] }, [namespace]),
      ...converted.flatMap((source) =>
        grantsOf({ ...crds, resourceNames: [crdNameOf(source)], verbs: ["get", "patch"] }),
      ),
    ],
    objects: [
      clusterService(pod, [{ name: "https", port: 443, targetPort: "webhook" }]),
      // Empty: the pods fill them in, and cannot make them again once they have been deleted.
      ...used.map((kind) => object(kind, { name })),
    ],
  };
}

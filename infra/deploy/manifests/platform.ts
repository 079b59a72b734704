import { packageVersion } from "../../project/own-package.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import type { Order } from "../provision/order.ts";
import { PLATFORM_USERS } from "../rights/nats-users.ts";
import { monitors } from "./alerts.ts";
import { flowSchema, priorityLevels } from "./fairness.ts";
import { provisioner } from "./jobs.ts";
import { NATS_HOSTS, natsClient, natsServer } from "./nats.ts";
import { closedNamespace } from "./network.ts";
import { namespaceOf, NEVER_PRUNED, object, owned, PLATFORM, SERVICE_LABEL, type Rendered } from "./objects.ts";
import { deployment, type Pod } from "./pods.ts";
import { boundRole, serviceAccount } from "./rbac.ts";
import { record, recordKey, type PlatformRecord } from "./records.ts";
import { DEFAULT_REPLICAS, rolePod, type Settings } from "./role-pod.ts";

export const PLATFORM_ROLES = ["bridge", "audit"] as const;
export const BRIDGE = { namespace: PLATFORM_NAMESPACE, name: "bridge" };

/** The platform or one service: its objects, and the Secrets that are made for it in the cluster. */
export interface Part {
  owner: string;
  objects: Rendered[];
  order: Order;
}

export function ownNamespace(owner: string): Rendered {
  return object("Namespace", {
    name: namespaceOf(owner),
    labels: { [SERVICE_LABEL]: owner },
    annotations: NEVER_PRUNED,
  });
}

/** NATS, the bridge and the audit log. Nothing in it depends on a service's functions. */
export function platformPart(keeper: string, settings: Settings, supplier = keeper): Part {
  const {
    image,
    imagePullSecrets,
    env,
    resources,
    history,
    monitoring,
    nats = {},
    replicas = DEFAULT_REPLICAS,
  } = settings;
  const kept: PlatformRecord = {
    version: packageVersion,
    keeper,
    supplier,
    settings: { image, imagePullSecrets, replicas, env, resources, history, monitoring, nats },
  };
  const users = Object.values(PLATFORM_USERS).map((user) => ({ ...user, namespace: PLATFORM_NAMESPACE }));
  const order: Order = {
    owner: PLATFORM,
    natsHosts: nats.url ? undefined : NATS_HOSTS,
    natsUsers: nats.url ? [] : users,
    callKeys: [],
    tokens: [],
  };
  const objects = [
    ownNamespace(PLATFORM),
    record(recordKey(PLATFORM), "platform", kept, NEVER_PRUNED),
    closedNamespace(PLATFORM_NAMESPACE, settings.monitoring),
    ...priorityLevels(),
    ...flowSchema(PLATFORM, "urgent", [BRIDGE]),
    ...provisioner(order, settings),
    ...(nats.url ? [] : natsServer(settings)),
    // Each service adds the kinds that it wants watched.
    ...boundRole(
      `watchbill:${PLATFORM}:bridge`,
      undefined,
      [{ nonResourceURLs: ["/metrics/slis"], verbs: ["get"] }],
      BRIDGE,
    ),
    ...PLATFORM_ROLES.flatMap((role) => {
      const pod = rolePod(PLATFORM, role, settings, natsClient(PLATFORM_USERS[role], nats));
      return [serviceAccount(pod), ...deployment(role === "audit" ? asAudit(pod, settings) : pod, replicas)];
    }),
    ...monitors(PLATFORM, PLATFORM_ROLES, settings),
  ];
  return { owner: PLATFORM, objects: owned(PLATFORM, objects), order };
}

/** It never calls the API server. */
function asAudit(pod: Pod, { history: { maxAge, maxBytes } = {} }: Settings): Pod {
  const limits = [maxAge && `--history-max-age=${maxAge}`, maxBytes && `--history-max-bytes=${maxBytes}`];
  const args = [...pod.args, ...limits.flatMap((flag) => flag ?? [])];
  return { ...pod, args, spec: { automountServiceAccountToken: false } };
}

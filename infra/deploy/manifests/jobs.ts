import { yamlOf } from "../../cli/yaml-text.ts";
import { digest } from "../../nats/subjects.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import { NATS_SECRETS, secretsOf, type Order } from "../provision/order.ts";
import type { ServiceRole } from "../provision/sweep.ts";
import { grantsOf, type Grant } from "../rights/grants.ts";
import { sweeperUser } from "../rights/nats-users.ts";
import { natsClient } from "./nats.ts";
import { hashed, namespaceOf, object, type Rendered } from "./objects.ts";
import { podTemplate, resourcesOf, type Pod } from "./pods.ts";
import { roles, serviceAccount } from "./rbac.ts";
import type { Settings } from "./role-pod.ts";

const FOLDER = "/etc/watchbill/order";

type Chore = Omit<Pod, "image" | "resources">;

function jobSpec(chore: Chore, { image, imagePullSecrets }: Pick<Settings, "image" | "imagePullSecrets">): object {
  const spec = { restartPolicy: "Never", ...chore.spec };
  const template = podTemplate({ ...chore, image, imagePullSecrets, resources: resourcesOf("50m", "96Mi"), spec });
  return { backoffLimit: 6, template };
}

/** A Job that fills an order now, and a CronJob that renews it. Both run beside the key that signs NATS users. */
export function provisioner(order: Order, settings: Settings): Rendered[] {
  const secrets = secretsOf(order);
  if (secrets.length === 0) return [];
  const account = { namespace: PLATFORM_NAMESPACE, name: `provision-${order.owner}` };
  const { namespace, name } = account;
  const data = { "order.yaml": yamlOf(order) };
  const config = object("ConfigMap", { name: hashed(name, data), namespace }, { data });
  const spec = jobSpec(
    {
      ...account,
      service: order.owner,
      role: "provisioner",
      args: ["provision", `${FOLDER}/order.yaml`],
      env: [],
      mounts: { [FOLDER]: { name: "order", configMap: { name: config.metadata.name } } },
    },
    settings,
  );
  const grants: Grant[] = secrets.flatMap((key) =>
    grantsOf(
      { apiGroups: [""], resources: ["secrets"], resourceNames: [key.name], verbs: ["get", "create", "patch"] },
      [key.namespace],
    ),
  );
  if (order.natsHosts) grants.push({ namespace, group: "apps", resource: "statefulsets", name: "nats", verb: "patch" });
  else if (order.natsUsers.length > 0) {
    grants.push({ namespace, group: "", resource: "secrets", name: NATS_SECRETS.issuer, verb: "get" });
  }
  const renewal = {
    schedule: `${parseInt(digest(name, 4), 16) % 60} * * * *`,
    concurrencyPolicy: "Replace",
    successfulJobsHistoryLimit: 0,
    jobTemplate: { spec },
  };
  return [
    serviceAccount(account),
    ...roles(order.owner, account, grants, "provision"),
    config,
    // A Job cannot be changed.
    object("Job", { name: hashed(name, spec), namespace }, { spec }),
    object("CronJob", { name, namespace }, { spec: renewal }),
  ];
}

/** Never rendered: `deploy` and `remove` run it when a role's last pod has gone. */
export function sweeper(
  service: string,
  gone: readonly ServiceRole[],
  settings: Pick<Settings, "image" | "imagePullSecrets" | "nats">,
): Rendered {
  const namespace = namespaceOf(service);
  const chore = {
    service,
    namespace,
    name: "sweeper",
    role: "sweeper",
    args: ["sweep", service, ...gone],
    ...natsClient(sweeperUser(service), settings.nats),
    spec: { serviceAccountName: undefined, automountServiceAccountToken: false },
  };
  return object("Job", { name: "sweeper", namespace }, { spec: jobSpec(chore, settings) });
}

import type { Provider } from "../../project/provider-schema.ts";
import type { Role } from "../../roles.ts";
import { PORTS } from "./network.ts";
import { namespaceOf } from "./objects.ts";
import { aliveAt, HTTP_PORT, literalEnv, resourcesOf, type Fittings, type Pod } from "./pods.ts";

export const DEFAULT_REPLICAS = 2;

/** The provider's settings, with the flags that override them. */
export type Settings = Provider & { image: string };

/**
 * A pod of `watchbill run`. It is ready once it answers: `/readyz` also fails for what no restart or rollback would
 * cure, such as a missing CRD, and a rollout that waited for it could wait for the old pods to go.
 */
export function rolePod(service: string, role: Role, settings: Settings, nats: Fittings): Pod {
  return {
    service,
    namespace: namespaceOf(service),
    name: role,
    role,
    image: settings.image,
    imagePullSecrets: settings.imagePullSecrets,
    args: ["run", `--roles=${role}`, `--port=${PORTS.http}`, "--address=0.0.0.0"],
    env: [
      { name: "POD_IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
      ...nats.env,
      ...literalEnv(settings.env),
    ],
    mounts: nats.mounts,
    resources: resourcesOf("100m", "192Mi", settings.resources?.[role]),
    container: { ports: [HTTP_PORT], ...aliveAt("/healthz", HTTP_PORT.name) },
  };
}

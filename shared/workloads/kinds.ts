import type { Desired } from "../functions/context.ts";
import type { Endpoints, Pod, Service } from "../kinds/built-in.ts";
import type { Kind, ObjectOf } from "../kinds/kind.ts";

type ItemOf<List> = NonNullable<List> extends readonly (infer Item)[] ? Item : never;

/** What `ctx.apply` takes for a kind: `DesiredOf<typeof Service>`. */
export type DesiredOf<K extends Kind> = Desired<ObjectOf<K>>;

export type PodSpec = NonNullable<Pod["spec"]>;
export type Container = ItemOf<PodSpec["containers"]>;
export type EnvVar = ItemOf<Container["env"]>;
export type Probe = NonNullable<Container["livenessProbe"]>;
export type Volume = ItemOf<PodSpec["volumes"]>;
export type VolumeMount = ItemOf<Container["volumeMounts"]>;
export type ServiceSpec = NonNullable<Service["spec"]>;
export type EndpointAddress = ItemOf<ItemOf<Endpoints["subsets"]>["addresses"]>;

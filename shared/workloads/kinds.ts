import type { Desired } from "../functions/context.ts";
import type { Pod, Role, Service } from "../kinds/built-in.ts";
import { defineKind, type Kind, type ObjectOf } from "../kinds/kind.ts";
import type { KubeObject } from "../kinds/object.ts";

type ItemOf<List> = NonNullable<List> extends readonly (infer Item)[] ? Item : never;

/** What `ctx.apply` takes for a kind: `DesiredOf<typeof Service>`. */
export type DesiredOf<K extends Kind> = Desired<ObjectOf<K>>;

export type PodSpec = NonNullable<ObjectOf<typeof Pod>["spec"]>;
export type Container = ItemOf<PodSpec["containers"]>;
export type EnvVar = ItemOf<Container["env"]>;
export type Probe = NonNullable<Container["livenessProbe"]>;
export type Volume = ItemOf<PodSpec["volumes"]>;
export type VolumeMount = ItemOf<Container["volumeMounts"]>;
export type ServiceSpec = NonNullable<ObjectOf<typeof Service>["spec"]>;
export type PolicyRule = ItemOf<ObjectOf<typeof Role>["rules"]>;

export interface EndpointAddress {
  ip: string;
  hostname?: string;
  nodeName?: string;
  targetRef?: Record<string, string>;
}

export const Endpoints: Kind<KubeObject & { subsets?: { addresses?: EndpointAddress[] }[] }> = defineKind({
  apiVersion: "v1",
  kind: "Endpoints",
});

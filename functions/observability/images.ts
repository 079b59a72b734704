import type { PodSpec } from "watchbill";

export interface ImageSpec {
  image?: string;
  imagePullPolicy?: string;
  imagePullSecrets?: PodSpec["imagePullSecrets"];
}

/** The fields for a container. The spec's `imagePullSecrets` belong to the pod. */
export function imageOf(spec: ImageSpec | undefined, fallback: string): { image: string; imagePullPolicy?: string } {
  return { image: spec?.image || fallback, imagePullPolicy: spec?.imagePullPolicy || undefined };
}

/** The usual fallback for `imageOf`. */
export function imageIn(repository: string, name: string, version?: string): string {
  return `${repository.replace(/\/$/, "")}/${name}:${version || "latest"}`;
}

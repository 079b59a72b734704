import type { KubeObject } from "watchbill";

/** Oldest first. Creation times are whole seconds, so the name often decides. */
export function byAge({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number {
  const [first, second] = [`${a.creationTimestamp} ${a.name}`, `${b.creationTimestamp} ${b.name}`];
  return first < second ? -1 : Number(first > second);
}

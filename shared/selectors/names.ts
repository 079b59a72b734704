const NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const DNS_LABEL = /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/;
const DNS_SUBDOMAIN = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;

/** Whether Kubernetes accepts this as the key of a label or annotation: `name` or `example.com/name`. */
export function isQualifiedName(key: unknown): key is string {
  if (typeof key !== "string") return false;
  const slash = key.indexOf("/");
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || (slash <= 253 && DNS_SUBDOMAIN.test(key.slice(0, slash))));
}

/** Whether Kubernetes accepts this as the value of a label. */
export function isLabelValue(value: unknown): value is string {
  return typeof value === "string" && (value === "" || NAME.test(value));
}

/** Whether Kubernetes accepts this as the name of a namespace. */
export function isDnsLabel(name: unknown): boolean {
  return typeof name === "string" && DNS_LABEL.test(name);
}

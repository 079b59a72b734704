import type { Hook } from "watchbill";

export const OVERRIDE = "watchbill.dev/allow-deletion";

/** They would retry for ever. The last name is for clusters whose controllers share one account. */
export const CLEANERS: readonly string[] = [
  "system:serviceaccount:kube-system:generic-garbage-collector",
  "system:serviceaccount:kube-system:namespace-controller",
  "system:kube-controller-manager",
];

const ANNOTATIONS = "oldObject.metadata.annotations";
const IS_OVERRIDDEN = `has(${ANNOTATIONS}) && "${OVERRIDE}" in ${ANNOTATIONS} && ${ANNOTATIONS}["${OVERRIDE}"] == "true"`;

/** The API server applies these itself, so exempt deletes pass while the webhook is down. */
export const UNLESS_EXEMPT: Hook["matchConditions"] = [
  { name: "not-overridden", expression: `oldObject == null || !(${IS_OVERRIDDEN})` },
  { name: "not-terminating", expression: "oldObject == null || !has(oldObject.metadata.deletionTimestamp)" },
  { name: "not-a-cleaner", expression: `!(request.userInfo.username in ${JSON.stringify(CLEANERS)})` },
];

import { mutator, Namespace, Pod, Quantity, validator, type ObjectOf } from "watchbill";
import { LABELS, NO_SLICE, nodeLabelsOf } from "../labels.ts";
import { parseAmount } from "../resources.ts";
import { settings } from "../settings.ts";
import { denyUnless } from "./conditions.ts";

const BANDWIDTHS = ["ingress", "egress"].map((way) => ({
  limit: `edge-net.io/${way}-bandwidth`,
  annotation: `kubernetes.io/${way}-bandwidth`,
}));

function totalOf({ spec }: ObjectOf<typeof Pod>, limit: string): Quantity {
  const amounts = (spec?.containers ?? []).map(({ resources }) => Quantity.parse(resources?.limits?.[limit] ?? 0));
  return amounts.reduce((total, amount) => total.plus(amount), Quantity.ZERO);
}

/** Holds a pod to its namespace's nodes and to its bandwidth, and on shared nodes to the sandbox. */
export const podPlacement = mutator({
  for: Pod,
  operations: ["CREATE"],
  namespaceSelector: LABELS.tenant,
  reads: [Namespace],
  settings,
  async mutate({ object: pod }, ctx) {
    const { metadata, spec } = pod;
    if (!spec) return;
    for (const { limit, annotation } of BANDWIDTHS) {
      const total = totalOf(pod, limit);
      if (total.sign > 0) metadata.annotations = { ...metadata.annotations, [annotation]: total.toString() };
    }

    const key = { name: metadata.namespace as string };
    let namespace = await ctx.get(Namespace, key);
    // A slice that the cache still shows may be another tenant's by now.
    const isOnSlice = namespace && (nodeLabelsOf(namespace).get(LABELS.slice) ?? NO_SLICE) !== NO_SLICE;
    if (!namespace || isOnSlice) namespace = await ctx.get(Namespace, key, { live: true });
    if (!namespace) throw new Error(`the namespace ${key.name} was not found`);

    const required = nodeLabelsOf(namespace);
    if (spec.nodeName && required.size > 0) ctx.deny("spec.nodeName: would bypass the namespace's node selector");
    for (const [label, value] of required) {
      if ((spec.nodeSelector?.[label] ?? value) !== value)
        ctx.deny(`spec.nodeSelector.${label}: must be ${value} in this namespace`);
      spec.nodeSelector = { ...spec.nodeSelector, [label]: value };
    }
    const sandbox = ctx.settings.sandboxRuntimeClass;
    if (sandbox && spec.nodeSelector?.[LABELS.slice] === NO_SLICE) spec.runtimeClassName = sandbox;
  },
});

const hasBandwidth = BANDWIDTHS.map(({ limit }) => `"${limit}" in c.resources.limits`).join(" || ");

export const podBandwidth = validator({
  for: Pod,
  namespaceSelector: LABELS.tenant,
  matchConditions: [
    {
      name: "has-bandwidth",
      expression: `object.spec.containers.exists(c, has(c.resources) && has(c.resources.limits) && (${hasBandwidth}))`,
    },
  ],
  validate({ object: pod, previous }, ctx) {
    for (const { limit, annotation } of BANDWIDTHS) {
      const [total, text] = [totalOf(pod, limit), pod.metadata.annotations?.[annotation]];
      // A pod from before the webhook must still be able to lose its finalizers.
      if (total.sign <= 0 || (previous && previous.metadata.annotations?.[annotation] === text)) continue;
      const field = `metadata.annotations.${annotation}`;
      denyUnless(ctx, () => {
        const amount = parseAmount(text, field);
        if (amount.sign === 0 || amount.compare(total) > 0)
          ctx.deny(`${field}: expected above 0 and at most ${total.toString()}`);
      });
    }
  },
});

import { compileSelector } from "watchbill";
import { z } from "zod";
import { labelIn } from "../labels.ts";
import type { Amounts } from "./amounts.ts";

/** A node that is Ready and not cordoned. */
export interface NodeView {
  name: string;
  labels: Record<string, string>;
  /** Those that keep pods away. */
  taints: readonly { key: string; value?: string; effect: string }[];
  allocatable: Amounts;
}

/** Which nodes a pod may use. Equal ids mean the same nodes. */
export interface Eligibility {
  id: string;
  admits(this: void, node: NodeView): boolean;
}

const text = z.string().nullish();
const requirements = z
  .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).nullish() }))
  .nullish();
const term = z.object({ matchExpressions: requirements, matchFields: requirements });
const required = z.object({ nodeSelectorTerms: z.array(term) }).nullish();

/** A template is anyone's JSON, and what is wrong with it must show here, not in the middle of a pass. */
const constraints = z.object({
  nodeName: text,
  nodeSelector: z.record(z.string(), z.string()).nullish(),
  tolerations: z.array(z.object({ key: text, operator: text, value: text, effect: text })).nullish(),
  affinity: z
    .object({ nodeAffinity: z.object({ requiredDuringSchedulingIgnoredDuringExecution: required }).nullish() })
    .nullish(),
});

/** The pod's own selector wins over `nodeSelector`. Throws if the pod's constraints are malformed. */
export function eligibilityOf(podSpec: object, nodeSelector: Record<string, string> | undefined): Eligibility {
  const { data, error } = constraints.safeParse(podSpec);
  if (!data) throw new TypeError(`a pod's ${error.issues[0]?.path.join(".")} is malformed`);
  const { nodeName, tolerations } = data;
  const labels = Object.entries({ ...nodeSelector, ...data.nodeSelector });
  const terms = data.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const alternatives = terms?.map(compileTerm);
  const isTolerated = (taint: NodeView["taints"][number]): boolean =>
    !!tolerations?.some(
      ({ key, operator, value, effect }) =>
        (!effect || effect === taint.effect) &&
        (!key || key === taint.key) &&
        (operator === "Exists" || (value ?? "") === (taint.value ?? "")),
    );
  return {
    id: JSON.stringify([nodeName, labels, tolerations, terms]),
    admits: (node) =>
      (!nodeName || nodeName === node.name) &&
      labels.every(([key, value]) => labelIn(node.labels, key) === value) &&
      node.taints.every(isTolerated) &&
      (alternatives?.some((matches) => matches(node)) ?? true),
  };
}

function compileTerm({ matchExpressions, matchFields }: z.infer<typeof term>): Eligibility["admits"] {
  const tests = (matchExpressions ?? []).map(({ key, operator, values }) =>
    compileSelector(
      operator === "Gt" || operator === "Lt"
        ? `${key}${operator === "Gt" ? ">" : "<"}${values?.[0]}`
        : { matchExpressions: [{ key, operator, values: values ?? undefined }] },
    ),
  );
  const names = matchFields ?? [];
  return ({ name, labels }) =>
    // An empty term matches no node.
    tests.length + names.length > 0 &&
    tests.every((matches) => matches(labels)) &&
    names.every(({ operator, values }) => !!values?.includes(name) === (operator === "In"));
}

import { isDeepStrictEqual } from "node:util";
import { compileSelector, type KubeObject } from "watchbill";
import type { NodeRequirement, SliceShape } from "../kinds.ts";
import { NO_SLICE } from "../labels.ts";
import { orRefusal, Refusal } from "../refusal.ts";
import { areEqual, parseResources, type Resources } from "../resources.ts";

const MOST_TERMS = 32;
const LABEL_VALUE = /^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/;
const INTEGER = /^-?\d{1,18}$/;

type Test = (node: KubeObject) => boolean;

/** The nodes that a Slice or a claim asks for: `count` for each term. */
export interface Demand {
  terms: Test[];
  count: number;
  requests: Resources;
  limits: Resources;
}

/** A slice's name is both an object's name and the value of a label. */
export function checkSliceName(name: string, field: string): void {
  if (name !== NO_SLICE && LABEL_VALUE.test(name)) return;
  throw new Refusal("InvalidName", `${field}: expected a lower-case name of at most 63 characters, other than "none"`);
}

export function parseDemand({ nodeselector: { selector, nodecount, resources } }: SliceShape): Demand {
  const field = "spec.nodeselector.selector.nodeSelectorTerms";
  const terms = selector.nodeSelectorTerms ?? [];
  if (terms.length === 0 || terms.length > MOST_TERMS) {
    throw new Refusal("InvalidSpec", `${field}: expected 1 to ${MOST_TERMS} terms`);
  }
  return {
    terms: terms.map(({ matchExpressions = [], matchFields = [] }, term) => {
      const tests = [
        ...matchExpressions.map((one, at) => labelTest(one, `${field}[${term}].matchExpressions[${at}]`)),
        ...matchFields.map((one, at) => fieldTest(one, `${field}[${term}].matchFields[${at}]`)),
      ];
      // In Kubernetes an empty term matches no node, so this one could never be met.
      if (tests.length === 0) throw new Refusal("InvalidSpec", `${field}[${term}]: expected a requirement`);
      return (node) => tests.every((test) => test(node));
    }),
    count: nodecount,
    requests: parseResources(resources.requests ?? {}, "spec.nodeselector.resources.requests"),
    limits: parseResources(resources.limits ?? {}, "spec.nodeselector.resources.limits"),
  };
}

/** The first field in which two shapes differ. Quantities are compared by value. */
export function differenceBetween(a: SliceShape, b: SliceShape): string | undefined {
  if (a.sliceclassname !== b.sliceclassname) return "spec.sliceclassname";
  if (a.nodeselector.nodecount !== b.nodeselector.nodecount) return "spec.nodeselector.nodecount";
  if (!isDeepStrictEqual(a.nodeselector.selector, b.nodeselector.selector)) return "spec.nodeselector.selector";
  const isSame = (side: "requests" | "limits"): boolean => {
    const [first, second] = [a, b].map(({ nodeselector }) => nodeselector.resources[side] ?? {});
    const byValue = (): boolean => areEqual(parseResources(first, side), parseResources(second, side));
    return isDeepStrictEqual(first, second) || orRefusal(byValue) === true;
  };
  return isSame("requests") && isSame("limits") ? undefined : "spec.nodeselector.resources";
}

function labelTest({ key, operator, values = [] }: NodeRequirement, field: string): Test {
  if (operator === "Gt" || operator === "Lt") {
    const [bound = ""] = values;
    if (values.length !== 1 || !INTEGER.test(bound)) {
      throw new Refusal("InvalidSpec", `${field}.values: expected one whole number`);
    }
    return ({ metadata }) => {
      const value = metadata.labels?.[key] ?? "";
      return INTEGER.test(value) && (operator === "Gt" ? BigInt(value) > BigInt(bound) : BigInt(value) < BigInt(bound));
    };
  }
  try {
    const matches = compileSelector({ matchExpressions: [{ key, operator, values }] });
    return ({ metadata }) => matches(metadata.labels);
  } catch (error) {
    throw new Refusal("InvalidSpec", `${field}: ${(error as Error).message}`);
  }
}

function fieldTest({ key, operator, values = [] }: NodeRequirement, field: string): Test {
  if (key !== "metadata.name" || !["In", "NotIn"].includes(operator) || values.length === 0) {
    throw new Refusal("InvalidSpec", `${field}: expected the key metadata.name, In or NotIn, and values`);
  }
  return ({ metadata }) => values.includes(metadata.name) === (operator === "In");
}

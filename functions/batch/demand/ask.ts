import { isQualifiedName } from "watchbill";
import type { DeclaredPods } from "../kinds.ts";
import { add, fingerprint, raise, requested, type Amounts, type Tally } from "./amounts.ts";
import { eligibilityOf, type Eligibility } from "./eligibility.ts";
import { podRequest } from "./pod-request.ts";
import { countOf, type PodSet } from "./pod-sets.ts";

/** Their names are copied into the ledger, which all workloads share. */
const MOST_RESOURCES = 32;

/** So many pods that are alike to the scheduler. The request includes one of a node's `pods`. */
export interface Shape {
  request: Amounts;
  count: number;
  nodes: Eligibility;
}

/** What a workload needs. Equal ids mean equal needs. */
export interface Ask {
  id: string;
  demand: Amounts;
  shapes: readonly Shape[];
}

export interface Part {
  demand: Amounts;
  shapes: Shape[];
  /** Set if the declaration and the templates disagree. */
  mismatch?: { declared: Amounts; inferred: Amounts };
}

/** One item's needs: of each resource, the larger of what it declares and what its templates show. */
export function partOf(sets: PodSet[], declarations: DeclaredPods[], nodeSelector?: Record<string, string>): Part {
  const shapeOf = (request: Amounts, count: number, podSpec: object): Shape[] =>
    count > 0 ? [{ request: { ...request, pods: 1 }, count, nodes: eligibilityOf(podSpec, nodeSelector) }] : [];
  const found = sets.flatMap(({ template: { spec }, count }) => shapeOf(podRequest(spec), count, spec));
  const stated = declarations.flatMap((pods) => shapeOf(requested(pods), countOf(pods.replicas), {}));
  const [inferred, declared] = [totalOf(found), totalOf(stated)];
  const disagree = found.length > 0 && stated.length > 0 && fingerprint(inferred) !== fingerprint(declared);
  const demand = raise({ ...inferred }, declared);
  const misnamed = Object.keys(demand).find((resource): boolean => !isQualifiedName(resource));
  if (misnamed !== undefined) throw new RangeError(`"${misnamed.slice(0, 80)}" is not the name of a resource`);
  return {
    demand,
    shapes: found.length > 0 ? found : stated,
    mismatch: disagree ? { declared, inferred } : undefined,
  };
}

export function askOf(parts: readonly Part[]): Ask {
  const demand = parts.reduce<Tally>((sum, part) => add(sum, part.demand), {});
  if (Object.keys(demand).length > MOST_RESOURCES)
    throw new RangeError(`a workload may ask for at most ${MOST_RESOURCES} different resources`);
  const shapes = new Map<string, Shape>();
  for (const shape of parts.flatMap((part) => part.shapes)) {
    const id = fingerprint(shape.request) + shape.nodes.id;
    shapes.set(id, { ...shape, count: shape.count + (shapes.get(id)?.count ?? 0) });
  }
  const id = [fingerprint(demand), ...[...shapes].map(([shape, { count }]) => count + shape)].join();
  return { id, demand, shapes: [...shapes.values()] };
}

function totalOf(shapes: Shape[]): Amounts {
  const { pods: _, ...total } = shapes.reduce<Tally>((sum, { request, count }) => add(sum, request, count), {});
  return total;
}

import { formatKey, type Index, type KubeObject } from "../../shared/index.ts";
import { valuesOf } from "../indexes/postings.ts";
import type { Step } from "./protocol.ts";

/** A place in a kind's past. A sequence is exact, but counts anew after STATE is wiped, so it comes with a time. */
export interface Moment {
  time: number;
  sequence?: number;
}

/** Every version of a kind during the runs that are replayed, for lists and look-ups. */
export class Timeline {
  readonly #objects = new Map<string, Step[]>();
  /** For each index and value, the objects that were ever filed under it. */
  readonly #postings = new Map<Index, Map<string, Set<Step[]>>>();

  constructor(steps: Step[]) {
    for (const step of steps) {
      const key = formatKey(step.object.metadata);
      if (!this.#objects.get(key)?.push(step)) this.#objects.set(key, [step]);
    }
  }

  at(moment: Moment): KubeObject[] {
    return present(this.#objects.values(), moment).map(({ object }) => object);
  }

  /** What an index filed under a value at this time, each with the time of its version. */
  find(index: Index, value: string, time: number): Step[] {
    const candidates = this.#postingsOf(index).get(value) ?? [];
    return present(candidates, { time }).filter(({ object }) => valuesOf(index, object).includes(value));
  }

  #postingsOf(index: Index): Map<string, Set<Step[]>> {
    const known = this.#postings.get(index);
    if (known) return known;
    const postings = new Map<string, Set<Step[]>>();
    for (const steps of this.#objects.values()) {
      for (const value of steps.flatMap(({ object }) => valuesOf(index, object))) {
        postings.set(value, (postings.get(value) ?? new Set<Step[]>()).add(steps));
      }
    }
    this.#postings.set(index, postings);
    return postings;
  }
}

function present(objects: Iterable<Step[]>, moment: Moment): Step[] {
  const isReached = (step: Step): boolean => step.time <= moment.time && step.sequence <= (moment.sequence ?? Infinity);
  return [...objects]
    .map((steps) => steps.findLast(isReached))
    .filter((step): step is Step => !!step && !step.deleted)
    .sort((a, b) => a.sequence - b.sequence);
}

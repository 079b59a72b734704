import type { Checkpoint } from "../state/checkpoint.ts";

/** Divides STATE in two: what lies at or before a point in the watch, and what the watch would repeat from there. */
export type Cut = Pick<Checkpoint, "stateSequence" | "passed">;

/** The changes that arrived together. */
export interface Batch {
  /** Every write that the batch makes gets a higher STATE sequence than this. */
  readonly floor: number;
  /** The last STATE sequence that it has announced for each object. */
  readonly announced: Map<string, number>;
}

/** Follows batches that are written side by side, so that a checkpoint can move while later ones are under way. */
export class Progress {
  /** The highest STATE sequence announced. */
  sequence = 0;
  readonly #open: Batch[] = [];
  readonly #passed = new Map<string, number>();

  begin(): Batch {
    const batch = { floor: this.sequence, announced: new Map<string, number>() };
    this.#open.push(batch);
    return batch;
  }

  note(batch: Batch, id: string, sequence: number): void {
    batch.announced.set(id, sequence);
    this.sequence = Math.max(this.sequence, sequence);
  }

  /** Ends the oldest batch, all of which must have been announced. Gives the cut just behind it. */
  finish(): Cut {
    for (const [id, sequence] of this.#open.shift()?.announced ?? []) this.#passed.set(id, sequence);
    const stateSequence = this.#open[0]?.floor ?? this.sequence;
    for (const [id, sequence] of this.#passed) if (sequence <= stateSequence) this.#passed.delete(id);
    return { stateSequence, passed: this.#passed.size > 0 ? [...this.#passed.values()] : undefined };
  }
}

import fc from "fast-check";
import { expect, test } from "vitest";
import { Progress, type Batch, type Cut } from "./progress.ts";

interface Write {
  id: string;
  ordinal: number;
  batch: Batch;
  sequence?: number;
  announced?: boolean;
}

test("G1: however writes interleave, a cut has behind it exactly the stored changes of the finished batches", () => {
  const step = fc.oneof(fc.array(fc.constantFrom("a", "b", "c", "d"), { maxLength: 3 }), fc.nat(), fc.nat(), fc.nat());
  const property = fc.property(fc.array(step, { maxLength: 120, size: "max" }), (steps) => {
    const progress = new Progress();
    const writes: Write[] = [];
    const state = new Map<string, Write>();
    let [begun, finished, sequence] = [0, 0, 0];
    let cut: Cut = { stateSequence: 0 };
    for (const action of steps) {
      const unfinished = writes.filter(({ announced }) => !announced);
      const able = unfinished.filter((write) => unfinished.find(({ id }) => id === write.id) === write);
      if (typeof action !== "number") {
        const [batch, ordinal] = [progress.begin(), begun++];
        writes.push(...action.map((id) => ({ id, ordinal, batch })));
      } else if (able.length > 0) {
        const write = able[action % able.length]!;
        write.announced = !!write.sequence;
        if (write.sequence) progress.note(write.batch, write.id, write.sequence);
        else state.set(write.id, Object.assign(write, { sequence: ++sequence }));
      }
      for (; finished < begun && writes.every((write) => write.ordinal > finished || write.announced); finished++)
        cut = progress.finish();

      for (const { sequence: stored = 0, ordinal } of state.values())
        expect(stored <= cut.stateSequence || !!cut.passed?.includes(stored)).toBe(ordinal < finished);
    }
  });
  fc.assert(property, { seed: 1 });
});

import { createHash } from "node:crypto";

export type Dice = ReturnType<typeof createDice>;

/** Random choices that depend on the seed alone. */
export function createDice(seed: string) {
  let rolls = 0;
  const roll = (sides: number) => createHash("sha256").update(`${seed}/${rolls++}`).digest().readUInt32BE() % sides;
  return {
    roll,
    among: <T>(items: readonly T[]) => items[roll(items.length || 1)]!,
    shuffle: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, rank: roll(2 ** 32) }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}

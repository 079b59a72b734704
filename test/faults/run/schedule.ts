import { createDice } from "./dice.ts";

const GROUP_SIZE = 12;
const LONGEST_GAP_MS = 1200;
/** On either side of a lease, and just at its end. */
const LENGTHS_MS = [200, 800, 1500, 1700, 1900, 2500, 4000];

export interface Frequency {
  weight: number;
  /** A group has at most one `costly` fault. One that is `at-rest` is a group of its own, without load. */
  manner?: "costly" | "at-rest";
}

export interface Planned {
  kind: string;
  /** From the start of its group. */
  startMs: number;
  lengthMs: number;
  /** For its own choices. */
  seed: string;
}

/** Groups of faults that may overlap. Every kind comes once before any comes again. */
export function plan(seed: number, count: number, kinds: Record<string, Frequency>): Planned[][] {
  const dice = createDice(`schedule/${seed}`);
  const deck = dice.shuffle(Object.keys(kinds));
  const weighted = deck.flatMap((kind) => Array<string>(kinds[kind]!.weight).fill(kind));
  while (deck.length < count) deck.push(...dice.shuffle(weighted));

  const groups: Planned[][] = [];
  let open: Planned[] = [];
  const isCostly = ({ kind }: Planned) => kinds[kind]!.manner === "costly";
  for (const [position, kind] of deck.slice(0, count).entries()) {
    const fault = { kind, startMs: 0, lengthMs: dice.among(LENGTHS_MS), seed: `${seed}/${position}` };
    if (kinds[kind]!.manner === "at-rest") {
      groups.push([fault]);
      continue;
    }
    if (open.length === GROUP_SIZE || (isCostly(fault) && open.some(isCostly))) open = [];
    if (open.length === 0) groups.push(open);
    // The first waits for the load to get going.
    open.push({ ...fault, startMs: (open.at(-1)?.startMs ?? 500) + dice.roll(LONGEST_GAP_MS) });
  }
  return groups;
}

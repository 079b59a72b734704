import { Command, InvalidArgumentError } from "commander";
import { chooseKinds, KINDS } from "./kinds.ts";
import { summarize } from "./report.ts";
import { runFaults } from "./run.ts";
import { SABOTAGE } from "./sabotage.ts";

function whole(text: string) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number above 0.");
  return Number(text);
}

function kindsIn(text: string) {
  try {
    return chooseKinds(text.split(","));
  } catch (error) {
    throw new InvalidArgumentError((error as Error).message);
  }
}

function rulesIn(text: string) {
  const rules = text.split(",");
  if (rules.every((rule) => Object.hasOwn(SABOTAGE, rule))) return rules;
  throw new InvalidArgumentError(`Choose from ${Object.keys(SABOTAGE).join(", ")}.`);
}

const flags = new Command("npm run test:faults --")
  .option("--seed <number>", "decides the schedule and the load", whole, 1)
  .option("--faults <number>", "how many (500; with --break, 10)", whole)
  .option("--kinds <list>", `only these, or those that start with a word: ${Object.keys(KINDS).join(", ")}`, kindsIn)
  .option("--from <group>", "skip the groups before this one", whole)
  .option("--patience <seconds>", "how long things may take to settle (180; with --break, 45)", whole)
  .option("--break <list>", `break rules on purpose, to see the run fail: ${Object.keys(SABOTAGE).join(", ")}`, rulesIn)
  .parse()
  .opts<{
    seed: number;
    faults?: number;
    kinds?: typeof KINDS;
    from?: number;
    patience?: number;
    break?: string[];
  }>();

const defaults = flags.break
  ? { kinds: chooseKinds(flags.break.flatMap((rule) => SABOTAGE[rule]!.kinds)), faults: 10, patience: 45 }
  : { kinds: KINDS, faults: 500, patience: 180 };
const { patience, break: sabotage, ...chosen } = { ...defaults, ...flags };

const outcome = await runFaults({ ...chosen, sabotage, patienceMs: patience * 1000, print: console.error });
console.log(summarize(outcome));
process.exitCode = outcome.violations.length > 0 ? 1 : 0;

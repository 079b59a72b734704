import { Command, InvalidArgumentError, Option } from "commander";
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

const flags = new Command("npm run test:faults --")
  .option("--seed <number>", "decides the schedule and the load", whole, 1)
  .option("--faults <number>", "how many (500; with --break, 6)", whole)
  .option("--kinds <list>", `only these, or those that start with a word: ${Object.keys(KINDS).join(", ")}`, kindsIn)
  .option("--from <group>", "skip the groups before this one", whole)
  .option("--patience <seconds>", "how long things may take to settle (180; with --break, 45)", whole)
  .addOption(
    new Option("--break <rule>", "break a rule on purpose, to see the run fail").choices(Object.keys(SABOTAGE)),
  )
  .parse()
  .opts<{
    seed: number;
    faults?: number;
    kinds?: typeof KINDS;
    from?: number;
    patience?: number;
    break?: keyof typeof SABOTAGE;
  }>();

const defaults = flags.break
  ? { kinds: chooseKinds(SABOTAGE[flags.break].kinds), faults: 6, patience: 45 }
  : { kinds: KINDS, faults: 500, patience: 180 };
const { patience, break: sabotage, ...chosen } = { ...defaults, ...flags };

const outcome = await runFaults({ ...chosen, sabotage, patienceMs: patience * 1000, print: console.error });
console.log(summarize(outcome));
process.exitCode = outcome.violations.length > 0 ? 1 : 0;

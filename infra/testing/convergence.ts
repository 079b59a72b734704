import { formatKey, messageOf, type Change, type KubeObject } from "../../shared/index.ts";
import { contentOf, differences } from "../history/differences.ts";
import { EndState, labelOf, shown } from "./end-state.ts";
import { Engine, RESTART_MS, type Observer } from "./engine.ts";
import { formatWrite, listed, type RestOptions, type Write } from "./reports.ts";
import { prepare, type Functions, type Setup, type SimulationOptions } from "./setup.ts";
import { Simulation } from "./simulation.ts";

/** A further run comes this much later, unless a timer is due sooner. */
const LATER_MS = 61_000;

export interface ConvergenceOptions extends SimulationOptions, RestOptions {
  /**
   * What else happens: edits, deletions, time. It is played from the start for each crash, and states are compared after
   * each `settle` and `advance` in it, and at its end.
   */
  scenario?(this: void, simulation: Simulation): Promise<unknown>;
}

type Play = (observe: (engine: Engine) => Observer) => Promise<Simulation>;

/**
 * Throws unless the functions converge: once they have settled, a further run writes nothing; and a crash before any
 * one write, or after it with the reply lost, leads to the same objects in the end. Gives an undisturbed simulation.
 */
export async function checkConvergence(functions: Functions, options: ConvergenceOptions): Promise<Simulation> {
  const setup: Setup = await prepare(functions, options);
  const play: Play = async (observe) => {
    const engine = new Engine(setup);
    const simulation = new Simulation(engine);
    engine.observer = observe(engine);
    await options.scenario?.(simulation);
    await simulation.settle();
    return simulation;
  };

  let writes = 0;
  const states: KubeObject[][] = [];
  const undisturbed = await play(({ store }) => ({
    crashAt: () => void writes++,
    atRest: async () => void states.push(store.all()),
  }));
  if (writes === 0) throw new Error("nothing was written, so there is nothing to check; add objects that need work");

  const expected: EndState[] = [];
  await play((engine) => {
    // So that whatever depends on the clock or on a resourceVersion shows as such.
    engine.now += RESTART_MS;
    engine.store.revision += 1000;
    const marks = engine.functions.map(({ mark }) => mark);
    return {
      async atRest() {
        await checkFurtherRuns(engine);
        expected.push(new EndState(states[expected.length] ?? [], engine.store.all(), marks));
      },
    };
  });

  for (let position = 1; position <= writes; position++) {
    for (const moment of ["before", "after"] as const) await checkCrash(play, expected, { position, writes, moment });
  }
  return undisturbed;
}

async function checkFurtherRuns(engine: Engine): Promise<void> {
  const { queue, store, now } = engine;
  const untilTimer = (queue.earliest?.due ?? Infinity) - now - 1;
  engine.now += Math.max(Math.min(LATER_MS, untilTimer), RESTART_MS);
  for (const slot of queue.slots.values()) {
    const { report } = await engine.attempt(slot);
    const after = `${slot.fn.name} does not converge: after ${formatKey(slot.key)} had settled, a further run`;
    if (store.changes.length === 0) {
      if (report.error === undefined || slot.schedule.failures) continue;
      throw new Error(`${after} failed: ${report.error}`);
    }
    const what = [...report.writes.map(formatWrite), ...report.events.map(({ reason }) => `the Event ${reason}`)];
    throw new Error(listed(`${after} wrote (${what.join(", ")}):`, store.changes.flatMap(describeChange)));
  }
  engine.now = now;
}

function describeChange({ type, object, previous }: Change): string[] {
  if (!previous) return [`${labelOf(object)} was ${type}`];
  const changes = differences(contentOf(previous), contentOf(object));
  if (changes.length === 0) return [`${labelOf(object)}: only the managers of its fields changed`];
  return changes.map(({ path, from, to }) => {
    const [before, after] = [JSON.stringify(from), JSON.stringify(to)];
    return `${labelOf(object)}: ${path} went from ${shown(before, after)} to ${shown(after, before)}`;
  });
}

async function checkCrash(
  play: Play,
  expected: readonly EndState[],
  { position, writes, moment }: { position: number; writes: number; moment: "before" | "after" },
): Promise<void> {
  let [count, rests] = [0, 0];
  let fatal: Write | undefined;
  try {
    await play(({ store }) => ({
      crashAt(write) {
        if (++count !== position) return undefined;
        fatal = write;
        return moment;
      },
      async atRest() {
        const state = expected[rests++];
        const lines = (fatal && state?.differencesOf(store.all())) ?? [];
        if (lines.length > 0) throw new Error(listed("the reruns reach another state than without it:", lines));
      },
    }));
  } catch (cause) {
    if (!fatal) throw cause;
    const write = `write ${position} of ${writes} (${formatWrite(fatal)})`;
    const when = moment === "before" ? `just before ${write}` : `just after ${write} had landed`;
    throw new Error(`no convergence after a crash ${when}: ${messageOf(cause)}`, { cause });
  }
}

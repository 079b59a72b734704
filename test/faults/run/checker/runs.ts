import { placeOf, TIMEOUT_MS, type Stamp } from "../project/terms.ts";
import { groupBy, overlaps, type History, type Request, type Violation } from "./history.ts";

/** A write that took longer may have been given up, and is one of those that "can still land". */
const PROMPT_MS = 1000;
/** A run's object is read a moment before its function is entered. */
const READ_AHEAD_MS = 250;

type Write = Request & { stamp: Stamp };

interface Run extends Stamp {
  writes: Write[];
}

/** For each Widget, the runs from which a write has reached the API server, oldest first. */
function runsByKey(requests: Request[]): Run[][] {
  const writes = requests.filter((request): request is Write => !!request.stamp);
  writes.sort((a, b) => a.stamp.asked - b.stamp.asked);
  const runs = groupBy(writes, ({ stamp }) => stamp.run).map((own) => ({ ...own[0]!.stamp, writes: own }));
  runs.sort((a, b) => a.began - b.began);
  return groupBy(runs, ({ widget }) => widget);
}

const deadlineOf = ({ began, widget }: Run) => began + TIMEOUT_MS[placeOf(widget)];

/**
 * G2. A run's turn ends at its deadline, or when the key's next run begins. Watchbill let out each write that is in the
 * log, and did so after the function had asked; so no delay on the way can make a write seem late.
 */
export function writesOutOfTurn({ requests }: History): Violation[] {
  return runsByKey(requests).flatMap((runs) =>
    runs.flatMap((run, position): Violation | [] => {
      const next = runs[position + 1];
      const end = Math.min(deadlineOf(run), next?.began ?? Infinity);
      const late = run.writes.find(({ stamp }) => stamp.asked > end);
      if (!late) return [];
      const when = end === next?.began ? `run ${next.run} had begun` : "its deadline";
      const what = `${run.widget}: run ${run.run} started a write ${late.stamp.asked - end} ms after ${when}`;
      return { rule: "G2", what, evidence: [...run.writes, ...(next?.writes ?? [])] };
    }),
  );
}

/** G3. Each status write raises a count, so a run must be given at least the count of the key's last write. */
export function staleReads(history: History): Violation[] {
  return runsByKey(history.requests).flatMap((runs) => {
    const landed = runs.flatMap(({ writes }) =>
      writes.flatMap((write, position) => {
        if (write.code !== 200 || write.count === undefined) return [];
        // A run that asks for another write has had the reply to this one.
        const replied = writes.slice(position + 1).find(({ stamp }) => stamp.asked > write.stamp.asked)?.stamp.asked;
        const prompt = write.answered - write.stamp.asked < PROMPT_MS ? write.answered + READ_AHEAD_MS : Infinity;
        return { write, count: write.count, knownAt: Math.min(replied ?? Infinity, prompt) };
      }),
    );
    return runs.flatMap((run): Violation | [] => {
      if (overlaps(history, ["rewind"], run.began)) return [];
      const unseen = landed.findLast(
        ({ write: { stamp }, count, knownAt }) =>
          knownAt < run.began &&
          count > run.saw &&
          stamp.uid === run.uid &&
          !overlaps(history, ["restore"], stamp.asked, run.began),
      );
      if (!unseen) return [];
      const what = `${run.widget}: run ${run.run} saw count ${run.saw} after its key had written ${unseen.count}`;
      return { rule: "G3", what, evidence: [unseen.write, ...run.writes] };
    });
  });
}

/** G5. */
export function missedAnchors({ requests }: History): Violation[] {
  return runsByKey(requests)
    .flat()
    .filter(({ missed }) => missed.length > 0)
    .map(({ widget, run, missed, writes }) => ({
      rule: "G5",
      what: `${widget}: run ${run} was told by ${missed.join(", ")} that an object which exists does not`,
      evidence: writes,
    }));
}

/** G7. Of these Widgets, those whose last write since a time did not come while a run of `hanging` hung. */
export function heldUpBy({ requests }: History, hanging: string, others: string[], since: number): string[] {
  const runs = runsByKey(requests.filter(({ stamp }) => stamp && stamp.began >= since)).flat();
  const hung = runs.find(({ widget }) => widget === hanging);
  const isDoneMeanwhile = ({ began, writes }: Run) =>
    hung &&
    began >= hung.began &&
    writes.some(({ count, stamp }) => count === stamp.saw + 2 && stamp.asked < deadlineOf(hung));
  return others.filter((other) => !runs.some((run) => run.widget === other && isDoneMeanwhile(run)));
}

/** G4. */
export function writesSince({ requests }: History, since: number): Request[] {
  return requests.filter(({ by, verb, answered }) => by && verb !== "list" && answered >= since);
}

/** G4. The webhook's registration has to follow a restart; nothing else may be written, and nothing listed again. */
export function workSince({ requests }: History, since: number): Request[] {
  return requests.filter(({ by, resource, answered }) => by && answered >= since && !/webhookconfig/.test(resource));
}

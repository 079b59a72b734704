import { setMaxListeners } from "node:events";
import { FORBIDDEN } from "../project/terms.ts";
import { openApi } from "./api.ts";
import { followAuditLog } from "./audit-log.ts";
import { overlaps, type ApiObject, type History, type Spell, type Violation } from "./history.ts";
import { leaksIn } from "./leaks.ts";
import { PATHS, undone, type Objects } from "./outcome.ts";
import { overAdmission, overBudget, startedTwice, wrongDeletions } from "./packs.ts";
import { missedAnchors, staleReads, writesOutOfTurn } from "./runs.ts";

export type Checker = ReturnType<typeof startChecker>;

export interface Sources {
  kubeconfig: string;
  auditFile: string;
  /** The files and folders that no secret may reach. */
  stores: string[];
}

/** Collects the history of a run from outside Watchbill, and reports what it finds wrong, perhaps more than once. */
export function startChecker({ kubeconfig, auditFile, stores }: Sources, report: (violation: Violation) => void) {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const api = openApi(kubeconfig, stop.signal);
  const newRequests = followAuditLog(auditFile);
  const history: History = { requests: [], spells: [], condemned: new Set() };
  let searchedAt = 0;
  let states = 0;

  // The last replica to stop cleanly removes the webhooks, and one whose peers are all down takes itself for the last.
  const unjudged = (widgets: ApiObject[]): Violation[] =>
    widgets
      .filter(({ spec }) => spec.message === FORBIDDEN)
      .filter(({ metadata }) => !overlaps(history, ["upgrade"], Date.parse(metadata.creationTimestamp) + 999))
      .map(({ metadata }) => ({ rule: "admission", what: `the Widget ${metadata.name} got past its validator` }));
  const follow = (path: string, check: (all: ApiObject[]) => Violation[]) =>
    api.follow(path, (all) => (states++, check(all).forEach(report)));
  const watches = Promise.all([
    follow(PATHS.jobs, overAdmission),
    follow(PATHS.quotas, overBudget),
    follow(PATHS.widgets, unjudged),
  ]);

  const checker = {
    report,
    condemn: (name: string) => void history.condemned.add(name),
    begin: (of: Spell["of"]) => void history.spells.push({ of, from: Date.now(), to: Infinity }),
    endSpells: () => history.spells.forEach((spell) => (spell.to = Math.min(spell.to, Date.now()))),
    async history() {
      for (const request of await newRequests()) history.requests.push(request);
      return history;
    },
    async undone(release: number) {
      const lists = Object.entries(PATHS).map(async ([kind, path]) => [kind, (await api.list(path)).items]);
      return undone(Object.fromEntries(await Promise.all(lists)) as Objects, release);
    },
    async searchForLeaks() {
      const since = searchedAt;
      // A file's time may lag the clock.
      searchedAt = Date.now() - 1000;
      (await leaksIn(stores, since)).forEach(report);
    },
    /** What must hold however slow the machine is. */
    async checkSafety() {
      await checker.history();
      for (const check of [writesOutOfTurn, staleReads, missedAnchors, startedTwice, wrongDeletions]) {
        check(history).forEach(report);
      }
      await checker.searchForLeaks();
    },
    /** How much there was to check. */
    extent() {
      const stamps = history.requests.flatMap(({ stamp }) => stamp ?? []);
      const jobs = history.requests.filter(({ resource, code }) => resource === "jobs" && code === 201).length;
      return { runs: new Set(stamps.map(({ run }) => run)).size, writes: stamps.length, jobs, states };
    },
    stop: () => (stop.abort(), watches),
  };
  return checker;
}

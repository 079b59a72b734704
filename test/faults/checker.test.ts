import { readdirSync, readFileSync, appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { projectFolder } from "../support/project-folder.ts";
import { followAuditLog } from "./run/checker/audit-log.ts";
import { hiddenIn } from "./run/checker/health.ts";
import type { History, Request, Spell } from "./run/checker/history.ts";
import { leaksIn } from "./run/checker/leaks.ts";
import { undone, type Objects } from "./run/checker/outcome.ts";
import { overAdmission, overBudget, startedTwice, wrongDeletions } from "./run/checker/packs.ts";
import { heldUpBy, missedAnchors, staleReads, workSince, writesOutOfTurn } from "./run/checker/runs.ts";
import { chooseKinds, KINDS } from "./run/kinds.ts";
import { CANARY, TIMEOUT_MS, type Stamp } from "./run/project/terms.ts";
import { plan } from "./run/schedule.ts";

const history = (requests: Request[], ...spells: Spell[]): History => ({ requests, spells, condemned: new Set() });
const request = (fields: Partial<Request>): Request => ({
  by: "replica-0",
  verb: "patch",
  resource: "widgets",
  code: 200,
  answered: 0,
  ...fields,
});

/** Gives a function that makes the run's writes. */
function run(began: number, fields: Partial<Stamp> = {}) {
  const stamp = { run: `${fields.widget}@${began}`, widget: "local-0", uid: "u", began, saw: 0, missed: [], ...fields };
  return (asked: number, more: Partial<Request> = {}) =>
    request({ stamp: { ...stamp, asked }, answered: asked + 5, ...more });
}

test("the checker imports nothing of Watchbill", () => {
  const folder = join(import.meta.dirname, "run/checker");
  const files = [...readdirSync(folder), "../project/terms.ts"];
  const imports = files.flatMap((file) => readFileSync(join(folder, file), "utf8").match(/(?<=from ")[^"]+/g) ?? []);
  expect(new Set(imports.filter((path) => !/^(node:|\.\/)/.test(path)))).toEqual(
    new Set(["yaml", "../project/terms.ts"]),
  );
});

describe("G2", () => {
  const [first, second] = [run(0), run(100)];

  test("a write that is started after the next run has begun is out of turn, even if it is refused", () => {
    const found = writesOutOfTurn(history([first(1), second(101), first(130, { code: 409 })]));
    expect(found).toMatchObject([{ rule: "G2", what: expect.stringContaining("30 ms after run") }]);
  });

  test("so is one that is started after the deadline", () => {
    expect(writesOutOfTurn(history([first(TIMEOUT_MS.local)]))).toEqual([]);
    expect(writesOutOfTurn(history([first(TIMEOUT_MS.local + 1)]))).toMatchObject([{ rule: "G2" }]);
  });

  test("a write that only lands late is not, nor one beside another key's run", () => {
    expect(writesOutOfTurn(history([second(101), first(99, { answered: 60_000 })]))).toEqual([]);
    expect(writesOutOfTurn(history([run(50, { widget: "local-1" })(51), first(99)]))).toEqual([]);
  });
});

describe("G3", () => {
  const wrote = run(0)(1, { count: 1 });
  const stale = run(1000)(1001, { code: 409 });

  test("a run must see its key's last write", () => {
    expect(staleReads(history([wrote, run(1000, { saw: 1 })(1001)]))).toEqual([]);
    expect(staleReads(history([wrote, stale]))).toMatchObject([{ rule: "G3", evidence: [wrote, stale] }]);
  });

  test("a write that was refused, is to an earlier object, or may have been given up does not count", () => {
    expect(staleReads(history([{ ...wrote, code: 409 }, stale]))).toEqual([]);
    expect(staleReads(history([wrote, run(1000, { uid: "new" })(1001)]))).toEqual([]);
    const slow = { ...wrote, answered: 2000 };
    expect(staleReads(history([slow, run(3000)(3001)]))).toEqual([]);
    expect(staleReads(history([slow, run(0)(2001), run(3000)(3001)]))).toHaveLength(1);
  });

  test("a rewind excuses the runs during it, and a restore the writes before its end", () => {
    expect(staleReads(history([wrote, stale], { of: "rewind", from: 500, to: 1500 }))).toEqual([]);
    expect(staleReads(history([wrote, stale], { of: "rewind", from: 500, to: 600 }))).toHaveLength(1);
    expect(staleReads(history([wrote, stale], { of: "restore", from: 500, to: 600 }))).toEqual([]);
    expect(staleReads(history([wrote, stale], { of: "restore", from: -9, to: -1 }))).toHaveLength(1);
  });
});

test("G4: any write or list by a process is work, but for the webhook's registration", () => {
  const work = [request({ answered: 10 }), request({ answered: 10, verb: "list" })];
  const other = [{ answered: 9 }, { by: undefined }, { resource: "validatingwebhookconfigurations" }];
  expect(workSince(history([...work, ...other.map((fields) => request({ answered: 10, ...fields }))]), 10)).toEqual(
    work,
  );
});

test("G5: a missed anchor, and a deletion that nobody asked for", () => {
  expect(missedAnchors(history([run(0)(1), run(5, { missed: ["list"] })(6)]))).toMatchObject([{ rule: "G5" }]);
  const deletions = ["north1-ab", "north2-cd"].map((name) => request({ verb: "delete", resource: "namespaces", name }));
  const found = wrongDeletions({ ...history(deletions), condemned: new Set(["north1"]) });
  expect(found).toMatchObject([{ what: expect.stringContaining("north2-cd") }]);
});

test("G6: a secret is found in any file, as text or base64", async () => {
  const folder = projectFolder({ clean: "canary", "a/b/plain": `\0${CANARY}-1`, encoded: btoa(`${CANARY}-2`) });
  const found = (await leaksIn([folder], 0)).map(({ what }) => what.slice(folder.length));
  expect(found).toEqual(["/a/b/plain holds secret data", "/encoded holds secret data"]);
});

test("G7: a key is held up unless it is done while the other hangs", () => {
  const done = (widget: string, at: number) => run(at - 1, { widget })(at, { count: 2 });
  const writes = [
    run(10, { widget: "local-hanging" })(11),
    done("early", 5),
    done("local-1", 50),
    done("local-2", 5500),
  ];
  const others = ["early", "local-1", "local-2", "never"];
  expect(heldUpBy(history(writes), "local-hanging", others, 0)).toEqual(["early", "local-2", "never"]);
});

test("G8: a loop that has stopped must show in both places", () => {
  const shown = { code: 503, readyz: "[-]cache/Widget failed", metrics: 'watchbill_healthy{check="cache/Widget"} 0' };
  expect(hiddenIn(shown, "cache/")).toEqual([]);
  expect(hiddenIn(shown, "heartbeat")).toEqual(["/readyz", "/metrics"]);
  expect(hiddenIn({ ...shown, code: 200 }, "cache/")).toEqual(["/readyz"]);
});

const job = (name: string, cpu: string, status = {}) => ({
  metadata: { name },
  spec: { parallelism: 2, template: { spec: { containers: [{ resources: { requests: { cpu } } }] } } },
  status,
});
const quota = (namespace: string, cpu?: string) => ({ metadata: { namespace }, spec: { hard: { cpu } } });

describe("the packs", () => {
  test("unfinished Jobs must fit the node", () => {
    expect(overAdmission([job("a", "4"), job("b", "4", { completionTime: "then" })])).toEqual([]);
    expect(overAdmission([job("a", "4"), job("b", "1m")])).toMatchObject([{ rule: "capacity" }]);
  });

  test("a tenant's quotas must fit its budget", () => {
    expect(overBudget([quota("north", "8"), quota("north1-ab", "4"), quota("south", "12")])).toEqual([]);
    expect(overBudget([quota("north", "8"), quota("north1-ab", "5")])).toMatchObject([{ rule: "budget" }]);
    expect(overBudget([quota("south")])).toHaveLength(1);
  });

  test("a Job is created once, unless a restore has undone that", () => {
    const create = (answered: number, code = 201) => request({ resource: "jobs", name: "w1", code, answered });
    expect(startedTwice(history([create(1), create(9, 409)]))).toEqual([]);
    expect(startedTwice(history([create(1), create(9)]))).toMatchObject([{ rule: "once" }]);
    expect(startedTwice(history([create(1), create(9)], { of: "restore", from: 4, to: 5 }))).toEqual([]);
  });
});

test.for<[string, (objects: Objects) => unknown]>([
  ["last edit", ({ widgets }) => widgets[0]!.metadata.generation++],
  ["release 1", ({ widgets }) => widgets[0]!.status.done.release++],
  ["finalized", ({ widgets }) => (widgets[0]!.metadata.deletionTimestamp = "now")],
  ["ConfigMap", ({ configMaps }) => configMaps.pop()],
  ["last Secret", ({ secrets }) => (secrets[0]!.metadata.labels.round = "8")],
  ["behind its Job", ({ jobs }) => (jobs[0]!.status.completionTime = "now")],
  ["there is room", ({ wrappers }) => wrappers.push({ metadata: { name: "w2" }, status: { state: "Pending" } })],
  ["last edit", ({ subNamespaces }) => subNamespaces[0]!.metadata.generation++],
  ["south has 0", ({ quotas }) => quotas.pop()],
])("G1: undone work is found: %s", ([what, spoil]) => {
  const objects: Objects = {
    widgets: [
      {
        metadata: { name: "a", generation: 2 },
        spec: { message: "hello", usesSecret: true },
        status: { done: { generation: 2, release: 1, secretRound: "7" } },
      },
    ],
    configMaps: [{ metadata: { name: "a" }, data: { message: "hello" } }],
    secrets: [{ metadata: { name: "token", labels: { round: "7" } } }],
    wrappers: [{ metadata: { name: "w1" }, status: { state: "Running" } }],
    jobs: [job("w1", "1")],
    subNamespaces: [{ metadata: { generation: 1 }, status: { state: "Established", observedGeneration: 1 } }],
    quotas: [quota("north", "12"), quota("south", "12")],
  };
  expect(undone(objects, 1)).toEqual([]);
  spoil(objects);
  expect(undone(objects, 1)).toMatchObject([{ what: expect.stringContaining(what) }]);
});

test("the audit log is read by whole lines, each once", async () => {
  const line = JSON.stringify({
    verb: "patch",
    requestURI: "/",
    userAgent: "process/host",
    stageTimestamp: "1970-01-01T00:00:01.000000Z",
    requestObject: { status: { count: 3, stamp: '{"run":"r"}' } },
  });
  const file = join(projectFolder({ log: `{"cut short\n${line.slice(0, 20)}` }), "log");
  const read = followAuditLog(file);
  expect(await read()).toEqual([]);
  appendFileSync(file, `${line.slice(20)}\n`);
  expect(await read()).toMatchObject([{ by: "host", answered: 1000, count: 3, stamp: { run: "r" } }]);
  expect(await read()).toEqual([]);
});

test("a schedule depends on its seed alone, has every kind, and keeps costly faults apart", () => {
  const groups = plan(1, 500, KINDS);
  expect(groups).toEqual(plan(1, 500, KINDS));
  expect(groups).not.toEqual(plan(2, 500, KINDS));
  expect(groups.flat()).toHaveLength(500);
  expect(new Set(groups.flat().map(({ kind }) => kind))).toEqual(new Set(Object.keys(KINDS)));
  for (const group of groups) {
    const manners = group.flatMap(({ kind }) => KINDS[kind]!.manner ?? []);
    expect(manners.length).toBeLessThanOrEqual(1);
    if (manners[0] === "at-rest") expect(group).toHaveLength(1);
  }
  expect(Object.keys(chooseKinds(["etcd", "upgrade"]))).toEqual(["etcd-compact", "etcd-restore", "upgrade"]);
  expect(() => chooseKinds(["up"])).toThrow('no kind of fault "up"');
});

import { afterEach, beforeEach, expect, it, vi } from "vitest";
import type { VerdictRecord } from "../admission/verdict-log.ts";
import type { RunRecord } from "../dispatcher/run-record.ts";
import { Feed } from "./feed.ts";
import { Printer } from "./printer.ts";
import { describeRun, describeVerdict, framesIn } from "./wording.ts";

const idOf = (kind: string) => `local._.v1.${kind}.whole.shop.a`;
const event = (kind: string, transition: string, edited?: true) =>
  ({ type: "event", id: "", object: idOf(kind), stateSequence: 1, transition, edited }) as const;

let lines: string[];
let printer: Printer;

function ran(run: Partial<RunRecord>, name = "a", frames: string[] = []) {
  const usual = { function: "widget", key: { namespace: "shop", name }, startedAt: new Date().toISOString() };
  const record = { ...usual, durationMs: 12, causes: [{ type: "sweep" }], writes: [], outcome: "done", ...run };
  printer.entry(describeRun(record as RunRecord), frames);
}

beforeEach(() => {
  vi.useFakeTimers();
  lines = [];
  printer = new Printer((line) => lines.push(line.replace(/^\d\d:\d\d:\d\d {2}/, "").trim()));
});
afterEach(() => vi.useRealTimers());

it("says what woke a run, what it wrote and how it ended", () => {
  ran({
    causes: [event("Widget", "u:created:1"), event("Secret", "u:1:2"), event("Secret", "u:2:3")],
    writes: [
      { verb: "create", object: idOf("ConfigMap"), key: { namespace: "shop", name: "b" }, effect: "changed" },
      { verb: "delete", object: idOf("Pod"), key: { namespace: "far", name: "c" }, effect: "unknown" },
      { verb: "patch", object: idOf("Service"), key: { namespace: "shop", name: "a" }, effect: "refused" },
      { verb: "status", object: idOf("Widget"), key: { namespace: "shop", name: "a" }, effect: "changed" },
    ],
    requeueAfter: 300_000,
  });
  expect(lines).toEqual([
    "widget  shop/a  Widget created, Secret changed → created ConfigMap b, perhaps deleted Pod far/c, set status  done, again in 5 min  12 ms",
  ]);
});

it("tells a finished clean-up from an object that was already gone", () => {
  const key = { namespace: "shop", name: "a" };
  ran({ outcome: "gone", writes: [{ verb: "patch", object: idOf("Widget"), key, effect: "terminating" }] });
  ran({ outcome: "gone" });
  expect(lines.map((line) => line.split("  ").at(-2))).toEqual(["cleaned up", "gone"]);
});

it("folds a burst of runs that wrote nothing, and loses count of none", () => {
  for (let at = 0; at < 50; at++) ran({}, `w${at}`);
  vi.advanceTimersByTime(1000);
  ran({}, "later");
  expect(lines.slice(2)).toEqual([
    "widget  shop/w2  new code → no writes  done  12 ms",
    "widget  … and 47 more with no writes",
    "widget  shop/later  new code → no writes  done  12 ms",
  ]);
});

it("shows a failing key once a minute, and at once after an edit, another error or a reload", () => {
  const fail = (error: string, causes: RunRecord["causes"] = [{ type: "retry" }]) =>
    ran({ outcome: "error", error, causes }, "a", ["at reconcile (a.ts:1:1)"]);
  for (let at = 0; at < 20; at++) fail(`no answer at ${at}`);
  expect(lines.splice(0)).toEqual([expect.stringContaining(" error "), "no answer at 0", "at reconcile (a.ts:1:1)"]);
  vi.advanceTimersByTime(60_000);
  fail("no answer at 99");
  expect(lines.splice(0)).toEqual([expect.stringContaining("error (21 times)"), "no answer at 99"]);
  fail("no answer at 99", [event("Widget", "u:1:2", true)]);
  fail("refused");
  printer.forget();
  fail("refused");
  expect(lines.filter((line) => line.startsWith("widget"))).toHaveLength(3);
});

it("folds many keys that fail alike, but not one that fails otherwise", () => {
  for (const name of "ghijklmnop") ran({ outcome: "error", error: `"${name}" has no port` }, name);
  ran({ outcome: "error", error: "out of stock" }, "q");
  vi.advanceTimersByTime(1000);
  expect(lines.slice(7)).toEqual(["out of stock", 'widget  … and 7 more that ended "error"']);
});

it("lets no text steer the terminal", () => {
  const hostile = "a\x1b[2J\r\u202e";
  ran({ outcome: "error", error: hostile }, hostile, [hostile]);
  printer.advice(hostile, hostile);
  printer.news(`${hostile}\n${hostile}`);
  printer.log(new Date(), hostile, hostile, hostile, hostile, [hostile]);
  new Feed(printer, "info").line(hostile);
  expect(lines).toHaveLength(9);
  expect(lines.join("")).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
});

it("shows the verdicts that changed something", () => {
  const asked = { operation: "UPDATE", kind: "Pod", key: { name: "a" }, user: { username: "ann" }, warnings: [] };
  const judged = (verdict: Partial<VerdictRecord>) =>
    describeVerdict({ ...asked, outcome: "allowed", allowed: true, ...verdict } as VerdictRecord, new Date());
  expect(judged({})).toBeUndefined();
  expect(judged({ patched: ["/spec/x"], warnings: ["old"] })?.story).toBe(
    "update Pod by ann → set /spec/x, warned: old",
  );
  expect(judged({ outcome: "error", message: "m", warnings: ["m"] })).toMatchObject({
    story: "update Pod by ann",
    outcome: "error, so allowed",
  });
});

it("keeps only the user's own frames", () => {
  const stack = `Error: at /p/a.ts:9:9
    at parse (/p/node_modules/lib/index.js:1:1)
    at Object.reconcile (/p (old)/a.ts:3:7)
    at async file:///p%20(old)/a.ts:5:1
    at async Promise.all (index 0)
    at run (file:///watchbill/dist/infra/host/run.js:1:1)`;
  expect(framesIn(stack, new Set(["/p (old)/a.ts", "/p/a.ts"]))).toEqual([
    "at reconcile (/p (old)/a.ts:3:7)",
    "at /p (old)/a.ts:5:1",
  ]);
});

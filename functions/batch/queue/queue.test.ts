import { expect, test } from "vitest";
import { KindNotServedError, KindUnavailableError, type Kind } from "watchbill";
import type { Workload } from "../decision/snapshot.ts";
import { QueueJob } from "../kinds.ts";
import type { Order } from "../ledger/orders.ts";
import { isNews } from "./orders.ts";
import { listWorkloads } from "./survey.ts";

test("a kind that is not served has no workloads, but one that has not synced may have holders", async () => {
  const failing = (error: Error) => async (kind: Kind) => (kind === QueueJob ? Promise.reject(error) : []);
  expect((await listWorkloads(failing(new KindNotServedError()))).size).toBe(0);
  await expect(listWorkloads(failing(new KindUnavailableError("not synced")))).rejects.toThrow("not synced");
});

const order = (type: Order["type"], uid: string) => ({ type, uid, attempt: 1 }) as Order;
const [taken, open, other] = ["taken", "open", "other"].map((uid) => order("grant", uid)) as [Order, Order, Order];
const workloads = new Map(
  Object.entries({ taken: 1, open: 0, other: 0 }).map(([uid, attempt]) => [uid, { attempt } as Workload]),
);

test.for<[string, Order[], Order[], boolean]>([
  ["nothing has changed", [open], [open], false],
  ["a grant was taken up, and another is open", [taken, open], [open], false],
  ["the last grant was taken up", [taken], [], true],
  ["a grant is new", [open], [open, other], true],
  ["a grant was withdrawn", [open, other], [open], true],
  ["an eviction was withdrawn", [order("evict", "taken"), open], [open], true],
])("whether orders are written when %s", ([, standing, orders, expected]) => {
  expect(isNews(standing, orders, { workloads })).toBe(expected);
});

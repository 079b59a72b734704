import { expect, test } from "vitest";
import { Inbox, type Deferred } from "./inbox.ts";

const shard = { runner: { raiseFloor() {} }, acknowledge() {} };
const change: Deferred = {
  sequence: 1,
  cause: { type: "event", id: "1", object: "object", stateSequence: 1, transition: "" },
};

test("G1: changes that another holder deferred are marked until a run has served them, since their floors are lost", () => {
  const inbox = new Inbox(shard, [change]);
  inbox.putBack(inbox.take());
  const batch = inbox.take();
  expect(batch.inherited).toBe(true);
  inbox.serve(batch);
  inbox.defer(change);
  expect(inbox.take().inherited).toBe(false);
  expect(new Inbox(shard, [{ sequence: 1, cause: { type: "sweep" } }]).take().inherited).toBe(false);
});

import { expect, test } from "vitest";
import { DELETED, UPDATED } from "../events/object-event.ts";
import { soleUser, wasJudged } from "./users.ts";

const eventOf = (type: string, metadata = {}): any => ({
  type,
  uid: "u",
  previousversion: "1",
  data: { object: { metadata }, previous: { metadata } },
});

/** Such as `DELETE bob`, or `UPDATE eve refused`. */
function verdictOf(text: string): any {
  const [operation, username, refused] = text.split(" ");
  return { operation, user: { username }, allowed: !refused, uid: "u", resourceVersion: "1" };
}

test.for([
  [DELETED, ["DELETE bob"], "bob"],
  [DELETED, ["DELETE bob", "UPDATE controller"], undefined],
  [DELETED, ["DELETE bob", "UPDATE eve refused"], "bob"],
  [DELETED, ["DELETE bob", "UPDATE bob refused"], "bob"],
  [DELETED, ["UPDATE bob"], undefined],
  [UPDATED, ["UPDATE alice", "DELETE bob"], undefined],
  [UPDATED, ["UPDATE alice", "UPDATE alice refused"], undefined],
] as const)("%s after %j is by %s", ([type, verdicts, user]) => {
  expect(soleUser(eventOf(type), verdicts.map(verdictOf))).toBe(user);
});

test("a repeated request for deletion is not what removed the last finalizer", () => {
  expect(soleUser(eventOf(DELETED, { finalizers: ["a/b"] }), [verdictOf("DELETE bob")])).toBeUndefined();
});

test("without a manager, an update counts as judged only if it shows a change outside the status", () => {
  const judged = (...paths: string[]) =>
    wasJudged(
      eventOf(UPDATED),
      [],
      paths.map((path) => ({ path, from: 1 })),
    );
  expect([judged(), judged("status"), judged("status.ready"), judged("spec.n")]).toEqual([false, false, false, true]);
});

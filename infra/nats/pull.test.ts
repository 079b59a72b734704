import { expect, test } from "vitest";
import type { Bus, Reply } from "./bus.ts";
import { pull } from "./pull.ts";

/** Answers each request with one message and this status. The NATS that tests install sends only some of them. */
function endingWith(code: number, description: string) {
  let receive: (message: Reply) => void;
  let sequence = 0;
  const bus = {
    link: new AbortController().signal,
    maxPayload: 1024,
    newInbox: () => "inbox",
    subscribe: (_: string, callback: typeof receive) => ((receive = callback), () => {}),
    send(_: string, __: string, subject: string) {
      sequence++;
      receive({ subject: "a", reply: `$JS.ACK.S.c.1.${sequence}.${sequence}.0.0` } as Reply);
      receive({ subject, headers: { code, description } } as Reply);
    },
  };
  return pull(bus as unknown as Bus, "S", "c", new AbortController().signal, 1);
}

test.for([
  [408, "Request Timeout"],
  [409, "Message Size Exceeds MaxBytes"],
  [409, "Batch Completed"],
] as const)("reading goes on after %i %s", async ([code, description]) => {
  const sequences: number[] = [];
  for await (const [delivery] of endingWith(code, description)) if (sequences.push(delivery!.sequence) === 3) break;
  expect(sequences).toEqual([1, 2, 3]);
});

test("reading fails once the consumer is gone", async () => {
  const batches = endingWith(409, "Consumer Deleted");
  await batches.next();
  await expect(batches.next()).rejects.toThrow("409 Consumer Deleted");
});

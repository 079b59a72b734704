import type { Msg } from "nats";
import { afterEach, expect, test, vi } from "vitest";
import { Requests } from "./requests.ts";

afterEach(() => void vi.useRealTimers());

test("each request ends once: with its reply, or at its own time whatever the order of asking", () => {
  vi.useFakeTimers();
  const requests = new Requests();
  const ends: string[] = [];
  const started = performance.now();
  const ask = (name: string, ms: number) =>
    requests.add(name, {
      subject: "s",
      expiresAt: started + ms,
      resolve: () => ends.push(`${name} answered`),
      reject: () => ends.push(`${name} failed at ${performance.now() - started}`),
    });
  const answer = (subject: string) => requests.answer({ subject, data: Buffer.from("{}") } as unknown as Msg);

  for (const [name, ms] of Object.entries({ slow: 5000, quick: 100, answered: 50, middle: 700 })) ask(name, ms);
  answer("answered");
  vi.advanceTimersByTime(200);
  answer("quick");
  vi.runAllTimers();
  expect(ends).toEqual(["answered answered", "quick failed at 100", "middle failed at 700", "slow failed at 5000"]);
});

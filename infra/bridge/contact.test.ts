import { afterEach, expect, test, vi } from "vitest";
import { Contact } from "./contact.ts";

afterEach(() => void vi.useRealTimers());

test("listening keeps contact fresh for any time, while short waits add up until the server is heard again", () => {
  vi.useFakeTimers();
  const contact = new Contact();
  const after = (deafMs: number) => {
    contact.stopListening();
    vi.advanceTimersByTime(deafMs);
    contact.listen();
    vi.advanceTimersByTime(60_000);
    return contact.isFresh ? (contact.isFading ? "fading" : "fresh") : "lost";
  };
  expect(after(0)).toBe("lost");
  contact.heard(performance.now());
  expect([400, 400, 400, 400].map(after)).toEqual(["fresh", "fading", "fading", "lost"]);
  contact.heard(performance.now());
  expect(after(400)).toBe("fresh");
  contact.lose();
  expect(after(0)).toBe("lost");
});

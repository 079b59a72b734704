import { expect, vi, type Assertion } from "vitest";

type Eventual = Record<Exclude<keyof Assertion, "not">, (...expected: any[]) => Promise<void>>;

/** Like `expect.poll`, which hooks and concurrent tests cannot use. */
export function eventually(look: () => unknown, { timeout = 40_000 } = {}) {
  return new Proxy({} as Eventual, {
    get:
      (_, matcher) =>
      (...expected: unknown[]) =>
        vi.waitFor(async () => (expect(await look()) as any)[matcher](...expected), { timeout, interval: 100 }),
  });
}

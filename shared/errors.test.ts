import { expect, test } from "vitest";
import { ifServed, KindNotServedError, KindUnavailableError } from "./errors.ts";

test("only a kind that is not served counts as absent, and never a cache that cannot answer", async () => {
  expect(await ifServed(Promise.resolve("there"))).toBe("there");
  expect(await ifServed(Promise.reject(new KindNotServedError("no such kind")))).toBeUndefined();
  for (const why of ["the cache has not synced", "the indexes are being rebuilt"]) {
    await expect(ifServed(Promise.reject(new KindUnavailableError(why)))).rejects.toThrow(why);
  }
});

import { expect, test } from "vitest";
import { thenRest } from "./batches.ts";

test("a run over a large family rests even if it fails, and one over a small family never does", async () => {
  // A rest is what notices the end of the run.
  const ctx = { signal: AbortSignal.abort() };
  const conflict = () => Promise.reject(new Error("conflict"));
  await expect(thenRest(ctx, 500, conflict)).rejects.toMatchObject({ name: "AbortError" });
  await expect(thenRest(ctx, 5, conflict)).rejects.toThrow("conflict");
});

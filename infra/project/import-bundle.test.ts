import { readdirSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { projectFolder } from "../../test/support/project-folder.ts";
import type { Bundle } from "./bundle.ts";
import { importBundle, removeBundlesOf } from "./import-bundle.ts";

it("removes the file of an import that never ended, and no other process's", async () => {
  const others = `watchbill-${process.pid}1-abc`;
  const folder = projectFolder({ [`${others}/a.mjs`]: "" });
  vi.stubEnv("TMPDIR", folder);
  onTestFinished(() => void vi.unstubAllEnvs());
  const code = Buffer.from("globalThis.hasBegun = true; await new Promise(() => {});");
  void importBundle({ fn: { name: "a" }, code, files: [] } as unknown as Bundle);
  await expect.poll(() => "hasBegun" in globalThis, { timeout: 20_000 }).toBe(true);
  expect(readdirSync(folder)).toHaveLength(2);
  await removeBundlesOf(process.pid);
  expect(readdirSync(folder)).toEqual([others]);
}, 30_000);

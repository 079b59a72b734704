import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { tmpdir } from "node:os";
import { expect, onTestFinished, test } from "vitest";
import { packageRoot } from "../../infra/project/own-package.ts";
import { runCommand } from "./command.ts";

test("every pack builds, again over its own output, and never over other files", async () => {
  const out = await mkdtemp(join(tmpdir(), "watchbill-build-"));
  onTestFinished(() => rm(out, { recursive: true }));
  const build = () => runCommand(packageRoot, ["build", "--out", out], {});
  for (let round = 0; round < 2; round++) expect(await build()).toMatchObject({ code: 0 });
  expect(await readdir(join(out, "app/functions"))).toEqual(expect.arrayContaining(["tenant.mjs", "references.mjs"]));
  expect(await readFile(join(out, "Dockerfile"), "utf8")).toContain("USER 65532");

  await writeFile(join(out, "notes.txt"), "mine");
  expect(await build()).toMatchObject({ code: 1, stderr: expect.stringContaining("holds files that are no build") });
  expect(await readdir(out)).toContain("notes.txt");
});

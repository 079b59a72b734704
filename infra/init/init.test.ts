import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { projectFolder } from "../../test/support/project-folder.ts";
import { init } from "../cli/init.ts";
import { readProject } from "../project/project.ts";
import { isShipped } from "./own-tarball.ts";

const quick = { install: false, from: "git+https://example.com/watchbill.git#v1" };

test("a project takes its name everywhere, and keeps the README and .gitignore that are there", async () => {
  const folder = projectFolder({ "README.md": "mine", ".gitignore": "also mine" });
  const read = (path: string) => readFile(join(folder, path), "utf8");
  await init(folder, { ...quick, name: "bakery" });
  expect((await readProject(join(folder, "serverless.yml"))).name).toBe("bakery");
  expect(await read("functions/kinds.ts")).toContain('"bakery.example.com/v1"');
  expect(JSON.parse(await read("package.json")).dependencies.watchbill).toBe(quick.from);
  expect([await read("README.md"), await read(".gitignore")]).toEqual(["mine", "also mine"]);
});

test.each(["2024", "1e3", "true", "null"])("the name %s stays text", async (name) => {
  const folder = projectFolder({});
  await init(folder, { ...quick, name });
  expect((await readProject(join(folder, "serverless.yml"))).name).toBe(name);
});

test.each([
  { name: undefined, files: {}, error: "cannot name a service" },
  { name: "system", files: {}, error: "is the platform's name" },
  { name: "shop", files: { "package.json": "{}" }, error: "already has package.json" },
])("it writes nothing when it refuses: $error", async ({ name, files, error }) => {
  const folder = projectFolder(files);
  await expect(init(folder, { ...quick, name })).rejects.toThrow(error);
  expect(await readdir(folder)).toEqual(Object.keys(files));
});

test("the copy of the package leaves out what package.json does", () => {
  const kept = ["infra/cli/main.ts", "template/test/greeting.test.ts", "dist/infra/testing/index.js", "dist/tests"];
  const left = ["infra/a/b.test.ts", "shared/a.test.ts", "dist/test", "dist/test/bench/main.js", "dist/.tsbuildinfo"];
  expect([...kept, ...left].filter(isShipped)).toEqual(kept);
});

import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { ProjectError } from "../../infra/project/service.ts";

/** Writes files into a folder that lasts for one test. Its name has a space, as people's folders do. */
export function projectFolder(files: Record<string, string | Uint8Array>): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "a project-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), contents);
  }
  return folder;
}

/** The lines of the ProjectError that `work` must fail with, with paths relative to the project's folder. */
export async function mistakesOf(work: Promise<unknown>): Promise<string[]> {
  const error = await work.catch((thrown: unknown) => thrown);
  expect(error).toBeInstanceOf(ProjectError);
  return (error as ProjectError).message.replace(/\S*a project-\w+\//g, "").split("\n");
}

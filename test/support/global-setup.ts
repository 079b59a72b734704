import { execFileSync } from "node:child_process";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { ensurePrograms, PROGRAM_NAMES } from "../../infra/local/programs.ts";
import "../local/no-downloads.ts";

/** Keeps downloads out of the tests' time limits, and dist/ current for the tests that spawn the built command. */
export default async function setup(project: TestProject): Promise<void> {
  build();
  project.onTestsRerun(build);
  await ensurePrograms(PROGRAM_NAMES);
}

function build(): void {
  const script = join(import.meta.dirname, "../../scripts/build.js");
  execFileSync(process.execPath, [script, "--no-check"], { stdio: "inherit" });
}

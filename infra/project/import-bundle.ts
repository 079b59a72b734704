import { mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { messageOf, type Configured, type FunctionDefinition } from "../../shared/index.ts";
import type { Bundle } from "./bundle.ts";
import type { Mistake, Place } from "./mistakes.ts";

export type Exported = FunctionDefinition | Configured;

/** What a default export may be, and how to say so. */
interface Expected {
  types: readonly string[];
  example: string;
}

type Imported<Definition> = { definition: Definition } | { mistake: Mistake };

const A_FUNCTION: Expected = {
  types: ["reconciler", "validator", "mutator", "sink", "configured"],
  example: '"export default reconciler({ … })", or a validator or mutator',
};

/** Runs a bundle's top-level code and gives its default export, or the mistake that prevents it. */
export async function importBundle<Definition = Exported>(
  bundle: Bundle,
  expected: Expected = A_FUNCTION,
): Promise<Imported<Definition>> {
  // Node keeps the map from the moment of import, so stack traces name the sources long after the file is gone.
  process.setSourceMapsEnabled(true);
  const folder = await mkdtemp(join(tmpdir(), prefixOf(process.pid)));
  try {
    const file = join(folder, `${bundle.fn.name}.mjs`);
    await writeFile(file, bundle.code);
    return await importDefinition(file, bundle, expected);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Removes what a process left that ended in the middle of an import. */
export async function removeBundlesOf(pid: number): Promise<void> {
  const left = (await readdir(tmpdir())).filter((name) => name.startsWith(prefixOf(pid)));
  await Promise.all(left.map((name) => rm(join(tmpdir(), name), { recursive: true, force: true })));
}

function prefixOf(pid: number): string {
  return `watchbill-${pid}-`;
}

async function importDefinition<Definition>(
  file: string,
  { fn, files }: Bundle,
  { types, example }: Expected,
): Promise<Imported<Definition>> {
  const handler: Place = { file: files[0] ?? file, line: 1, column: 1 };
  try {
    const { default: exported } = (await import(pathToFileURL(file).href)) as { default?: { type?: string } | null };
    if (types.includes(exported?.type ?? "")) return { definition: exported as Definition };
    return { mistake: { ...handler, message: `function "${fn.name}": expected ${example}` } };
  } catch (error) {
    const message = `function "${fn.name}" failed to load: ${messageOf(error)}`;
    return { mistake: { ...(thrownAt(error, files) ?? handler), message } };
  }
}

/** The innermost stack frame in the function's own code, or else in a library bundled with it. */
function thrownAt(error: unknown, files: readonly string[]): Place | undefined {
  const frames = (error instanceof Error ? (error.stack ?? "") : "").split("\n").flatMap((frame) => {
    const position = /^\s+at .*:(\d+):(\d+)\)?$/.exec(frame);
    const file = files.find((path) => frame.includes(`${path}:`) || frame.includes(`${pathToFileURL(path).pathname}:`));
    return position && file ? { file, line: Number(position[1]), column: Number(position[2]) } : [];
  });
  return frames.find(({ file }) => !file.includes("node_modules")) ?? frames[0];
}

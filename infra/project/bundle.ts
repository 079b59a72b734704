import { hash } from "node:crypto";
import { readFile, realpath } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build, stop, type BuildFailure, type Message, type Metafile, type Plugin } from "esbuild";
import { lentModules } from "./lent-modules.ts";
import { projectError, type Mistake } from "./mistakes.ts";
import type { Project, ProjectFunction } from "./project.ts";

/** A handler and all that it imports, as one ES module. */
export interface Bundle {
  fn: ProjectFunction;
  code: Uint8Array;
  /** The real paths of the files that went in, the handler first. */
  files: readonly string[];
  /** A hash of what went in, and not of where it lies. */
  digest: string;
}

type HandlerFunction = ProjectFunction & { handler: string };

/** CommonJS dependencies expect `require`, `__dirname` and `__filename`, and an ES module has none of them. */
export const REQUIRE_BANNER = `const require = globalThis.process.getBuiltinModule("module").createRequire(import.meta.url);`;

let buildsInFlight = 0;

/** Compiles every `handler` function in memory. Compile errors become one ProjectError. */
export async function bundleHandlers(project: Project): Promise<Bundle[]> {
  const functions = project.functions.filter((fn): fn is HandlerFunction => fn.handler !== undefined);
  if (functions.length === 0) return [];
  return withCompiler(() =>
    compile(project, functions).catch(async (error: unknown) => {
      throw projectError(await blame(project, functions, error));
    }),
  );
}

/** All builds share one child process. This keeps it for as long as `use` lasts, and not for good. */
export async function withCompiler<T>(use: () => Promise<T>): Promise<T> {
  buildsInFlight += 1;
  try {
    return await use();
  } finally {
    if (--buildsInFlight === 0) await stop();
  }
}

async function compile(project: Project, functions: readonly HandlerFunction[]): Promise<Bundle[]> {
  const directory = await realpath(project.directory);
  const digests = new Map<string, string>();
  const { outputFiles, metafile } = await build({
    entryPoints: functions.map(({ name, handler }) => ({ in: handler, out: name })),
    absWorkingDir: directory,
    outdir: directory,
    write: false,
    metafile: true,
    bundle: true,
    format: "esm",
    platform: "node",
    target: `node${process.versions.node}`,
    sourcemap: "inline",
    sourcesContent: false,
    sourceRoot: pathToFileURL(join(directory, "/")).href,
    banner: { js: REQUIRE_BANNER },
    define: { __dirname: JSON.stringify(directory), __filename: JSON.stringify(project.configPath) },
    // An addon cannot be bundled. Libraries that have an optional one, such as ssh2, then do without it.
    external: ["*.node"],
    allowOverwrite: true,
    logLevel: "silent",
    plugins: [lentModules, recordDigests(digests)],
  });

  const codeByOutput = new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]));
  return functions.map((fn) => {
    const code = codeByOutput.get(`${fn.name}.js`);
    const entryPoint = metafile.outputs[`${fn.name}.js`]?.entryPoint;
    if (!code || !entryPoint) throw new Error(`esbuild gave no bundle for the function "${fn.name}"`);
    const inputs = importedFrom(entryPoint, metafile).map((input) => {
      // An import with attributes is listed as `data.json with { type: 'json' }`.
      const file = resolve(directory, input.replace(/ with \{.*\}$/, ""));
      // What is no file is a lent module, whose name holds its version.
      return digests.has(file) ? { file, identity: digests.get(file) } : { identity: input };
    });
    return {
      fn,
      code,
      files: inputs.flatMap(({ file }) => file ?? []),
      digest: hash("sha256", inputs.map(({ identity }) => identity).join("\n")),
    };
  });
}

/** Hashes the very bytes that are compiled, so that an edit during the build cannot give old code a new version. */
function recordDigests(digests: Map<string, string>): Plugin {
  return {
    name: "record-digests",
    setup(plugin) {
      plugin.onLoad({ filter: /./, namespace: "file" }, async ({ path }) => {
        const contents = await readFile(path);
        digests.set(path, hash("sha256", contents));
        return { contents, loader: "default" };
      });
    },
  };
}

/** In the order of the import statements, which does not depend on paths. */
function importedFrom(entryPoint: string, { inputs }: Metafile): string[] {
  const reached = new Set([entryPoint]);
  for (const input of reached) {
    for (const { path, external } of inputs[input]?.imports ?? []) if (!external) reached.add(path);
  }
  return [...reached];
}

/** A failed build does not say which entry point led to a broken file, so each is built again alone. */
async function blame(project: Project, functions: readonly HandlerFunction[], failure: unknown): Promise<Mistake[]> {
  const directory = await realpath(project.directory);
  const toMistakes = (error: unknown, subject: string): Mistake[] =>
    compileErrors(error).map(({ location, text }) => ({
      ...(location
        ? { file: resolve(directory, location.file), line: location.line, column: location.column + 1 }
        : { file: project.configPath }),
      message: `${subject} does not compile: ${text}`,
    }));

  const together = toMistakes(failure, "the project");
  const alone: Mistake[] = [];
  for (const fn of functions) {
    await compile(project, [fn]).catch((error: unknown) => alone.push(...toMistakes(error, `function "${fn.name}"`)));
  }
  return alone.length > 0 ? alone : together;
}

/** Rethrows what is not about the user's code. */
function compileErrors(error: unknown): Message[] {
  const { errors } = error as Partial<BuildFailure>;
  if (!errors?.length) throw error;
  return errors;
}

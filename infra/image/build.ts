import { existsSync } from "node:fs";
import { mkdir, readdir, realpath, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join, relative } from "node:path";
import { build, stop, type Plugin } from "esbuild";
import { REQUIRE_BANNER } from "../project/bundle.ts";
import { loadService } from "../project/load.ts";
import { readManifests } from "../project/manifests.ts";
import { packageRoot, packageVersion } from "../project/own-package.ts";
import type { Project } from "../project/project.ts";
import { functionsOf, ProjectError } from "../project/service.ts";
import type { BuiltService } from "./built-service.ts";
import { DOCKERFILE } from "./dockerfile.ts";

const WRITTEN = ["Dockerfile", "app"];
const ENTRY = "watchbill:main";

export interface Built {
  /** The size in bytes of what each entry of serverless.yml adds to the runtime that all share. */
  bundles: { name: string; bytes: number }[];
}

/** Writes an image's context: a Dockerfile, and under app/ the runtime with a bundle for each function. */
export async function buildImageContext(project: Project, folder: string): Promise<Built> {
  const service = await loadService(project);
  // An image whose CRDs cannot be installed is of no use.
  await readManifests(project, service);
  const all = functionsOf(service);
  const built: BuiltService = {
    name: project.name,
    namespaces: project.namespaces,
    sinks: project.sinks,
    entries: project.functions.flatMap((fn) => {
      const members = all.filter(({ entry }) => entry === fn.name);
      const { version } = members[0] ?? {};
      return version ? { fn: { ...fn, handler: undefined }, version, members: members.map(({ name }) => name) } : [];
    }),
  };
  const handlers = project.functions.flatMap(({ name, handler }) =>
    handler && built.entries.some(({ fn }) => fn.name === name) ? { name, handler } : [],
  );

  await clear(folder);
  const app = join(await realpath(folder), "app");
  const directory = await realpath(project.directory);
  const { metafile } = await build({
    entryPoints: [
      { in: ENTRY, out: "main" },
      ...handlers.map(({ name, handler }) => ({ in: handler, out: `functions/${name}` })),
    ],
    absWorkingDir: directory,
    outdir: app,
    outExtension: { ".js": ".mjs" },
    chunkNames: "runtime/[name]-[hash]",
    metafile: true,
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: "node20",
    minifyWhitespace: true,
    sourcemap: "linked",
    sourcesContent: false,
    // Only the commands that work on sources need esbuild. An addon cannot be bundled, and ssh2's are optional.
    external: ["esbuild", "*.node"],
    // A function may use the package's zod, as it may when it runs from its sources.
    nodePaths: [join(packageRoot, "node_modules"), dirname(packageRoot)],
    banner: { js: REQUIRE_BANNER },
    define: { __dirname: '"/app"', __filename: '"/app/main.mjs"' },
    logLevel: "silent",
    plugins: [ownPackage, mainModule(built, handlers)],
  }).finally(stop);

  // The runtime finds its version by asking for its own package.
  const manifest = { name: "watchbill", version: packageVersion, exports: { "./package.json": "./package.json" } };
  await writeFile(join(app, "package.json"), `${JSON.stringify(manifest)}\n`);
  await writeFile(join(folder, "Dockerfile"), DOCKERFILE);
  const sizeOf = (name: string): number =>
    metafile.outputs[relative(directory, join(app, "functions", `${name}.mjs`))]?.bytes ?? 0;
  return { bundles: handlers.map(({ name }) => ({ name, bytes: sizeOf(name) })) };
}

/** Functions get the very package that builds them, so that they and the runtime share its classes. */
const ownPackage: Plugin = {
  name: "own-package",
  setup(plugin) {
    const require = createRequire(import.meta.url);
    plugin.onResolve({ filter: /^watchbill($|\/)/ }, ({ path }) => ({ path: require.resolve(path) }));
  },
};

/** Empties a folder, provided that it holds only an earlier build. */
async function clear(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true });
  const found = await readdir(folder);
  const isOurs = existsSync(join(folder, "app/main.mjs")) && found.every((name) => WRITTEN.includes(name));
  if (found.length > 0 && !isOurs)
    throw new ProjectError(`${folder} holds files that are no build; choose another --out`);
  for (const name of found) await rm(join(folder, name), { recursive: true });
}

function mainModule(built: BuiltService, handlers: { name: string; handler: string }[]): Plugin {
  const quote = JSON.stringify;
  const contents = `
    import { adopt } from "./dist/infra/image/built-service.js";
    adopt(JSON.parse(${quote(quote(built))}), {
      ${handlers.map(({ name, handler }) => `${quote(name)}: () => import(${quote(handler)})`).join()}
    });
    await import("./dist/infra/cli/main.js");`;
  return {
    name: "main-module",
    setup(plugin) {
      plugin.onResolve({ filter: new RegExp(`^${ENTRY}$`) }, () => ({ namespace: "watchbill", path: "main" }));
      plugin.onLoad({ filter: /./, namespace: "watchbill" }, () => ({ contents, resolveDir: packageRoot }));
    },
  };
}

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Plugin } from "esbuild";
import * as zod from "zod";
import * as watchbill from "../../shared/index.ts";
import { packageVersion } from "./own-package.ts";

/** Modules that bundles borrow from this process, so that classes are the same and nothing is loaded twice. */
const LENT = {
  watchbill: { exports: watchbill, version: packageVersion },
  zod: { exports: zod, version: zodVersionFor(import.meta.url) },
};

// A bundle reaches them through a global. An import would need their path, and would miss the running instance
// wherever Node's own loader did not load it.
const GLOBAL_KEY = "watchbill.lent-modules";
Object.assign(globalThis, { [Symbol.for(GLOBAL_KEY)]: LENT });

/** Resolves `watchbill` to the running package, and `zod` too unless the importer has another version of it. */
export const lentModules: Plugin = {
  name: "lent-modules",
  setup(build) {
    build.onResolve({ filter: /^(watchbill|zod)$/ }, ({ path, importer }) => {
      const { version } = LENT[path as keyof typeof LENT];
      if (path === "zod" && (zodVersionFor(importer) ?? version) !== version) return undefined;
      return { namespace: "lent", path: `${path}@${version}`, pluginData: path };
    });
    // Naming each export makes a misspelt import a compile error.
    build.onLoad({ filter: /./, namespace: "lent" }, ({ pluginData }) => {
      const name = pluginData as keyof typeof LENT;
      const pairs = Object.keys(LENT[name].exports).map((key, position) => [JSON.stringify(key), `_${position}`]);
      return {
        contents: `
          const { ${pairs.map(([key, local]) => `${key}: ${local}`).join()} } =
            globalThis[Symbol.for("${GLOBAL_KEY}")].${name}.exports;
          export { ${pairs.map(([key, local]) => `${local} as ${key}`).join()} };`,
      };
    });
  },
};

function zodVersionFor(importer: string): string | undefined {
  try {
    const manifest = createRequire(importer).resolve("zod/package.json");
    return (JSON.parse(readFileSync(manifest, "utf8")) as { version: string }).version;
  } catch {
    return undefined;
  }
}

import { createRequire } from "node:module";
import { dirname, join } from "node:path";

// A package can name itself, which finds its root from the sources, from dist/ and from within node_modules alike.
const require = createRequire(import.meta.url);

export const packageRoot: string = dirname(require.resolve("watchbill/package.json"));
/** The package's own serverless.yml, which lists the packs. */
export const CATALOGUE: string = join(packageRoot, "serverless.yml");
export const ownManifest = require("watchbill/package.json") as {
  version: string;
  files: string[];
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
};
export const packageVersion: string = ownManifest.version;

import { dirname, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import tseslint from "typescript-eslint";

const root = dirname(fileURLToPath(import.meta.url));
const SOURCE = ["{shared,infra,functions}/**/*.{ts,tsx}"];
const TESTS = ["**/*.test.ts", "test/**"];

/** Each of these libraries stays behind one module, so that it can be replaced and only its users pay to load it. */
const CONFINED = [
  { library: "nats", to: ["infra/nats/", "infra/local/"] },
  { library: "undici", to: ["infra/kube/", "infra/http/"] },
  { library: "@kubernetes/client-node", to: ["infra/kube/"], typesAreFree: true },
  { library: "pino", to: ["infra/telemetry/"] },
];

const fromRoot = (path) => relative(root, path).split(sep).join("/");
const isWithin = (specifier, library) => specifier === library || specifier.startsWith(`${library}/`);

/** A rule that asks `judge` about every kind of import. The built-in rule sees neither `import()` nor where a path leads. */
function importRule(judge) {
  return {
    meta: { type: "problem", schema: [] },
    create: (context) => ({
      "ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration, TSImportType"(node) {
        const specifier = node.source?.value;
        if (typeof specifier !== "string") return;
        const message = judge({
          file: fromRoot(context.filename),
          specifier,
          target: /^[./]/.test(specifier) ? fromRoot(resolve(dirname(context.filename), specifier)) : undefined,
          typeOnly: node.type === "TSImportType" || node.importKind === "type" || node.exportKind === "type",
        });
        if (message) context.report({ node, message });
      },
    }),
  };
}

const layers = importRule(({ file, specifier, target }) => {
  // Every entry of the package but the main one leads into infra/.
  const reached = specifier.startsWith("watchbill/") ? "infra/" : target;
  if (reached === undefined) return undefined;
  if (file.endsWith(".test.ts") && (reached.startsWith("test/") || specifier === "watchbill/testing")) return undefined;

  const [layer, pack] = file.split("/");
  if (layer === "functions" && !reached.startsWith(`functions/${pack}/`)) {
    return 'A function imports only "watchbill", libraries and files of its own pack, as a user\'s function would.';
  }
  if (layer === "shared" && !reached.startsWith("shared/")) return "shared/ imports neither infra/ nor functions/.";
  if (layer === "infra" && reached.startsWith("functions/")) {
    return "infra/ knows functions only through serverless.yml.";
  }
  return undefined;
});

const confinedLibraries = importRule(({ file, specifier, typeOnly }) => {
  const entry = CONFINED.find(({ library }) => isWithin(specifier, library));
  if (!entry || (typeOnly && entry.typesAreFree) || entry.to.some((folder) => file.startsWith(folder)))
    return undefined;
  return `Import ${entry.library} only under ${entry.to.join(" or ")}.`;
});

export default defineConfig(
  globalIgnores(["dist/", "coverage/"]),
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    languageOptions: { globals: globals.nodeBuiltin },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    plugins: { watchbill: { rules: { layers, "confined-libraries": confinedLibraries } } },
    rules: {
      eqeqeq: ["error", "smart"],
      "watchbill/layers": "error",
      "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
    },
  },
  {
    files: SOURCE,
    ignores: TESTS,
    extends: [tseslint.configs.recommendedTypeCheckedOnly],
    languageOptions: {
      parserOptions: { project: ["tsconfig.json", "infra/ui/page/tsconfig.json"], tsconfigRootDir: root },
    },
    rules: {
      "watchbill/confined-libraries": "error",
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      // `import { type A }` still loads the module.
      "@typescript-eslint/no-import-type-side-effects": "error",
      // An async method with no await is the plain way to meet an interface and turn a throw into a rejection.
      "@typescript-eslint/require-await": "off",
    },
  },
  {
    files: TESTS,
    rules: { "@typescript-eslint/no-explicit-any": "off" },
  },
);

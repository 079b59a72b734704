import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import ts from "typescript";
import { packageRoot } from "../../infra/project/own-package.ts";

const { packages } = JSON.parse(readFileSync(join(packageRoot, "package-lock.json"), "utf8")) as {
  packages: Record<string, { dev?: boolean }>;
};

/** Whether a user who has installed the package lacks this file. */
function isForDevelopment(file: string) {
  const [folder = ""] = /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(relative(packageRoot, file)) ?? [];
  return folder !== "node_modules/typescript" && packages[folder]?.dev;
}

/** Compiles a user's modules, held in memory, against the built package and its `dependencies` alone. */
export function compile(modules: Record<string, string>) {
  // From within the package, "watchbill" resolves through its `exports`.
  const pathOf = (name: string) => join(packageRoot, "user", name);
  const sources = new Map(Object.entries(modules).map(([name, text]) => [pathOf(name), text]));
  const options = {
    strict: true,
    noUnusedLocals: true,
    verbatimModuleSyntax: true,
    noEmit: true,
    module: ts.ModuleKind.NodeNext,
    lib: ["lib.es2023.d.ts"],
    types: [],
  };
  const disk = ts.createCompilerHost(options);
  const host = Object.assign(disk, {
    fileExists: (file: string) => sources.has(file) || (!isForDevelopment(file) && ts.sys.fileExists(file)),
    readFile: (file: string) => sources.get(file) ?? ts.sys.readFile(file),
    directoryExists: (folder: string) => folder === pathOf("") || ts.sys.directoryExists(folder),
  });
  const program = ts.createProgram([...sources.keys()], options, host);
  const checker = program.getTypeChecker();

  /** With the first line of each message, and the word that it points at. */
  const errorsIn = (file: ts.SourceFile) =>
    [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map((error) => ({
      at: file.text.slice(error.start, error.start! + error.length!),
      message: ts.flattenDiagnosticMessageText(error.messageText, "\n").split("\n")[0]!,
    }));

  return {
    checker,
    errorsOf: (name: string) => errorsIn(program.getSourceFile(pathOf(name))!),
    /** The package's own declarations, whose errors `skipLibCheck` would turn into `any`. */
    declarations: program
      .getSourceFiles()
      .filter(({ fileName }) => relative(packageRoot, fileName).startsWith("dist/"))
      .map((file) => ({ file: relative(packageRoot, file.fileName), errors: () => errorsIn(file) })),
    exportedTypes(name: string) {
      const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(pathOf(name))!)!);
      return new Map(symbols.map((symbol) => [symbol.name, checker.getDeclaredTypeOfSymbol(symbol)]));
    },
  };
}

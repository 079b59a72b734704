import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { packageRoot } from "../../infra/project/own-package.ts";

test("reads have the defaults, writes may leave them out, and a mistake is a readable error", () => {
  const { config } = ts.readConfigFile(join(packageRoot, "tsconfig.json"), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, packageRoot);
  const files = ["typed-use.ts", "website.ts"].map((name) => join(import.meta.dirname, name));
  const program = ts.createProgram(files, { ...options, baseUrl: packageRoot });
  const sources = files.map((file) => program.getSourceFile(file)!);
  const found = sources
    .flatMap((source) => program.getSemanticDiagnostics(source))
    .map(({ file, start, messageText }) => [
      file!.getLineAndCharacterOfPosition(start!).line,
      ts.flattenDiagnosticMessageText(messageText, " "),
    ]);
  const expected = sources[0]!.text.split("\n").flatMap((text, line) => {
    const [, message] = / \/\/ (.*)/.exec(text) ?? [];
    return message ? [[line, expect.stringContaining(message)]] : [];
  });
  expect(found).toEqual(expected);
});

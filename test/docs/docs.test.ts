import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Command } from "commander";
import ts from "typescript";
import { expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { addDeclaredCommands, createProgram } from "../../infra/cli/program/index.ts";
import { packageRoot } from "../../infra/project/own-package.ts";
import { configSchema } from "../../infra/project/schema.ts";
import { blocksOf, filesOf, PAGES, textOf } from "./pages.ts";

/** Compiles files that exist only in memory, with a new project's settings, against the built package. */
function compile(files: Map<string, string>) {
  const { config } = ts.readConfigFile(join(packageRoot, "template/tsconfig.json"), ts.sys.readFile);
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, packageRoot);
  const host = ts.createCompilerHost(options);
  host.readFile = (file) => files.get(file) ?? ts.sys.readFile(file);
  host.fileExists = (file) => files.has(file) || ts.sys.fileExists(file);
  host.directoryExists = undefined;
  return ts.getPreEmitDiagnostics(ts.createProgram([...files.keys()], options, host)).map(({ file, messageText }) => ({
    file: file && relative(packageRoot, file.fileName),
    message: ts.flattenDiagnosticMessageText(messageText, "\n"),
  }));
}

test("every TypeScript example compiles", () => {
  const planted = "planted/mistake.ts";
  const files = new Map([[join(packageRoot, planted), 'import { Pod } from "watchbill"; Pod.knd;']]);
  const kinds = filesOf("docs/tutorial.md")["functions/kinds.ts"]!;
  for (const page of PAGES) {
    const folder = join(packageRoot, `${page}.examples`);
    for (const { path, line, code } of blocksOf(page, "ts")) {
      // Any page may use the tutorial's kinds.
      if (!files.has(join(folder, "functions/kinds.ts"))) files.set(join(folder, "functions/kinds.ts"), kinds);
      files.set(join(folder, path ?? `functions/line-${line}.ts`), code);
    }
  }
  expect(compile(files)).toEqual([{ file: planted, message: expect.stringContaining("knd") }]);
});

test("every YAML example parses, and parts of serverless.yml fit its schema", () => {
  const keys = ["service", "provider", "packs", "functions", "sinks", "commands"];
  const examples = PAGES.flatMap((page) =>
    blocksOf(page, "yaml").flatMap(({ code, line }) =>
      parseAllDocuments(code).map((document) => {
        const value = document.toJS();
        const isConfig = keys.some((key) => key in value) && !("kind" in value);
        const misfits = isConfig ? configSchema.safeParse({ service: "shop", ...value }).error?.issues : undefined;
        return { place: `${page}:${line}`, isConfig, mistakes: [...document.errors, ...(misfits ?? [])] };
      }),
    ),
  );
  expect(examples.filter(({ mistakes }) => mistakes.length > 0)).toEqual([]);
  expect(examples.filter(({ isConfig }) => isConfig).length).toBeGreaterThan(10);
});

test("every link leads to a file, and to a heading in it", () => {
  const anchorsOf = (page: string) =>
    [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading!
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = PAGES.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)\s]*))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      const found = existsSync(join(packageRoot, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return found ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  const reached = new Set(["README.md"]);
  for (const page of reached)
    for (const [, path] of textOf(page).matchAll(/\]\(([\w./-]+\.md)/g)) reached.add(join(dirname(page), path!));
  expect(PAGES.filter((page) => page.startsWith("docs/") && !reached.has(page))).toEqual([]);
});

async function visibleCommands(): Promise<Command[]> {
  const program = createProgram();
  await addDeclaredCommands(program, ["--help"]);
  return program
    .createHelp()
    .visibleCommands(program)
    .filter((command) => command.name() !== "help");
}

test("--help explains every command, argument and flag, and the manual names every command", async () => {
  const manual = textOf("docs/commands.md");
  for (const command of await visibleCommands()) {
    // serverless.yml explains a command's arguments in its description.
    const isDeclared = command.helpGroup().includes("serverless.yml");
    const parts = [...command.options, ...(isDeclared ? [] : command.registeredArguments)];
    expect.soft(command.description(), command.name()).not.toBe("");
    expect.soft(command.helpGroup(), command.name()).not.toBe("");
    expect.soft(parts.filter(({ description }) => !description).map((part) => part.name())).toEqual([]);
    expect.soft(manual).toMatch(new RegExp(`\`${command.name()}[ \`]`));
  }
});

test("every command line in the manual has a command and flags that exist", async () => {
  const commands = await visibleCommands();
  const lines = PAGES.flatMap((page) =>
    [
      ...blocksOf(page, "sh").flatMap(({ code }) => code.split(/\n|&&|\|/)),
      ...[...textOf(page).matchAll(/`(watchbill [^`|]+)`/g)].map(([, line]) => line!),
    ].flatMap((line) => /^\s*(?:npx )?watchbill (?:tunnel -- )?([a-z][^#]*)/.exec(line)?.[1] ?? []),
  );
  const wrong = lines.filter((line) => {
    const [name, ...words] = line.trim().split(/\s+/);
    const options = commands.find((command) => command.name() === name)?.options;
    const known = ["--", "--help", ...(options ?? []).flatMap(({ short, long }) => [short, long])];
    const flags = words.slice(0, words.includes("--") ? words.indexOf("--") : undefined);
    return !options || flags.some((word) => /^--?[a-zA-Z]/.test(word) && !known.includes(word.split("=")[0]));
  });
  expect(wrong).toEqual([]);
  expect(lines.length).toBeGreaterThan(30);
});

import { existsSync } from "node:fs";
import type { z } from "zod";
import { projectError, suggest, type Mistake } from "./mistakes.ts";
import { configSchema, type Config } from "./schema.ts";
import { readTextFile } from "./text-file.ts";
import { parseYamlDocuments, type YamlDocument } from "./yaml-documents.ts";

const MAX_MIB = 1;

export interface ConfigFile {
  document: YamlDocument;
  /** Undefined if the document does not fit the schema. */
  config: Config | undefined;
  mistakes: readonly Mistake[];
}

export function requireConfigFile(file: string): void {
  if (!existsSync(file)) {
    const message =
      'no such file; go to a project\'s folder, name its file with --config, or run "watchbill init shop"';
    throw projectError([{ file, message }]);
  }
}

/** Parses one serverless.yml and checks it against the schema. Throws only if there is nothing left to check. */
export async function readConfigFile(file: string): Promise<ConfigFile> {
  requireConfigFile(file);
  const [document, ...surplus] = parseYamlDocuments(file, await readTextFile(file, MAX_MIB));
  if (!document) throw projectError([{ file, line: 1, column: 1, message: 'the file is empty; expected "service"' }]);

  const mistakes = [...document.mistakes, ...surplus.map((next) => next.mistakeAt([], "expected one YAML document"))];
  if (document.value === undefined) throw projectError(mistakes);

  const { data, error } = configSchema.safeParse(document.value, { reportInput: true });
  const misfits = error?.issues.flatMap((issue) => explain(issue, document)) ?? [];
  return { document, config: data, mistakes: mistakes.concat(misfits) };
}

function explain(issue: z.core.$ZodIssue, document: YamlDocument): Mistake[] {
  switch (issue.code) {
    case "unrecognized_keys": {
      const known = issue.message.split(" ");
      return issue.keys.map((key) =>
        document.mistakeAt([...issue.path, key], `unknown key; ${suggest(key, known)}`, "key"),
      );
    }
    case "invalid_key":
      return issue.issues.map(({ message }) => document.mistakeAt(issue.path, `expected ${message}`, "key"));
    case "custom":
      return [document.mistakeAt(issue.path, `expected ${issue.message}`)];
    default: {
      const needsQuotes = issue.code === "invalid_type" && issue.expected === "string" && isBareWord(issue.input);
      const hasQuotes =
        issue.code === "invalid_type" && /^(number|int|boolean)$/.test(issue.expected) && isQuotedWord(issue.input);
      const advice = needsQuotes ? " (put it in quotes to make it text)" : hasQuotes ? " (take the quotes away)" : "";
      const found = describe(issue.input) + advice;
      return [document.mistakeAt(issue.path, `expected ${issue.message}, found ${found}`)];
    }
  }
}

function isBareWord(value: unknown): value is number | boolean {
  return typeof value === "number" || typeof value === "boolean";
}

function isQuotedWord(value: unknown): boolean {
  return typeof value === "string" && /^(\d+(\.\d+)?|true|false)$/.test(value);
}

function describe(value: unknown): string {
  if (value === undefined || value === null) return "nothing";
  if (isBareWord(value)) return String(value);
  if (typeof value === "string") return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
  if (Array.isArray(value)) return value.length > 0 ? "a list" : "an empty list";
  return "a mapping";
}

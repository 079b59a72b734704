import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { packageRoot } from "../../infra/project/own-package.ts";

export const PAGES = [
  "README.md",
  "template/README.md",
  ...readdirSync(join(packageRoot, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];

export const textOf = (page: string) => readFileSync(join(packageRoot, page), "utf8");

/** A page's fenced blocks in one language. One whose first line is a comment with a path is that file of a project. */
export function blocksOf(page: string, language: string) {
  const text = textOf(page);
  return [...text.matchAll(new RegExp(`^\`\`\`${language}\\n([^]*?)^\`\`\`$`, "gm"))].map(({ 1: code, index }) => ({
    code: code!,
    line: text.slice(0, index).split("\n").length,
    path: /^(?:\/\/|#) ([\w./-]+\.\w+)\n/.exec(code!)?.[1],
  }));
}

/** The files that a reader has written by the end of a page. */
export function filesOf(page: string): Record<string, string> {
  const blocks = ["ts", "yaml"].flatMap((language) => blocksOf(page, language));
  return Object.fromEntries(blocks.flatMap(({ path, code }) => (path ? [[path, code]] : [])));
}

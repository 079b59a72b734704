import { isAlias, isMap, isNode, isScalar, isSeq, type Document } from "yaml";
import type { Path } from "./mistakes.ts";

export interface Flaw {
  offset: number;
  path: Path;
  message: string;
  /** The document must not be turned into values. */
  fatal: boolean;
}

const MAX_ALIASES = 1000;
const MAX_ALIASED_CHARACTERS = 2 ** 20;

/**
 * Finds duplicate keys, numbers that YAML 1.1 reads otherwise, and aliases that dangle, loop or multiply, in one pass.
 * The parser's own checks take quadratic time over keys, and give no position for an alias.
 */
export function findFlaws(document: Document): Flaw[] {
  const flaws: Flaw[] = [];
  const anchorSizes = new Map<string, number | "open">();
  let aliases = 0;
  let aliasedCharacters = 0;

  function report(node: unknown, path: Path, message: string, fatal = true): number {
    flaws.push({ offset: (isNode(node) && node.range?.[0]) || 0, path, message, fatal });
    return 0;
  }

  const isOverLimit = (): boolean => aliases > MAX_ALIASES || aliasedCharacters > MAX_ALIASED_CHARACTERS;

  /** Gives the size of a node with its aliases expanded. */
  function measure(node: unknown, path: Path): number {
    if (!isNode(node) || isOverLimit()) return 0;
    if (isAlias(node)) {
      const size = anchorSizes.get(node.source);
      if (size === undefined) return report(node, path, `expected an anchor &${node.source} before this alias`);
      if (size === "open") return report(node, path, `the alias *${node.source} lies inside its own anchor`);
      aliases += 1;
      aliasedCharacters += size;
      if (isOverLimit()) report(node, path, `expected at most ${MAX_ALIASES} aliases, which expand to at most 1 MiB`);
      return size;
    }

    if (node.anchor) anchorSizes.set(node.anchor, "open");
    let size = 1;
    if (isScalar(node)) size += node.source?.length ?? 0;
    if (isScalar(node) && typeof node.value === "number" && /^[-+]?0+[1-7][0-7]+$/.test(node.source ?? "")) {
      const choices = `${parseInt(node.source!, 8)} as kubectl reads it, or ${node.value}, or put it in quotes`;
      report(node, path, `${node.source} may be octal or decimal; write ${choices}`, false);
    }
    if (isSeq(node)) node.items.forEach((item, position) => (size += measure(item, [...path, position])));
    if (isMap(node)) {
      const seen = new Set<string>();
      for (const { key, value } of node.items) {
        const name = keyName(key);
        if (seen.has(name) && name !== "<<") report(key, [...path, name], "duplicate key; expected it once", false);
        seen.add(name);
        size += measure(key, path) + measure(value, [...path, name]);
      }
    }
    if (node.anchor) anchorSizes.set(node.anchor, size);
    return size;
  }

  measure(document.contents, []);
  return flaws;
}

/** A mapping's key as the property that it becomes. The parser holds the merge key as a symbol. */
export function keyName(key: unknown): string {
  return isScalar(key) && typeof key.value === "symbol" ? "<<" : String(key);
}

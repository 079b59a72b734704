import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments } from "yaml";
import type { Document, Pair, YAMLError } from "yaml";
import { messageOf } from "../../shared/index.ts";
import type { Mistake, Path, Place } from "./mistakes.ts";
import { findFlaws, keyName } from "./yaml-check.ts";

/** A YAML document that remembers where its values were written. */
export interface YamlDocument {
  /** Undefined if the document is too broken to have one. */
  value: unknown;
  /** The top-level `kind`, which can often be read even in a broken document. */
  kind: unknown;
  mistakes: readonly Mistake[];
  /** A mistake at a value or its key. For a path that is absent, it points at the nearest key that is there. */
  mistakeAt(path: Path, message: string, part?: "key" | "value"): Mistake;
}

/** Pasted text has these, and the parser's own words for them name another cause or place. */
const PASTED: [RegExp, string][] = [
  [/(?<=^|[ :-])\u00a0/m, "expected a plain space, found a no-break space"],
  [/^```/m, "expected YAML, found a Markdown code fence; delete those lines"],
];

/** Parses a file's documents, less the empty ones. */
export function parseYamlDocuments(file: string, text: string): YamlDocument[] {
  const lineCounter = new LineCounter();
  const placeAt = (offset: number): Place => {
    const { line, col } = lineCounter.linePos(offset);
    return { file, line, column: col };
  };
  const options = { lineCounter, merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
  // YAML counts a lone carriage return as a line break, and the parser does not.
  return parseAllDocuments(text.replace(/\r(?!\n)/g, "\n"), options)
    .map((document) => ({
      ...evaluate(document, text, placeAt),
      kind: document.get("kind"),
      mistakeAt: (path: Path, message: string, part: "key" | "value" = "value") => ({
        ...placeAt(offsetOf(document, path, part)),
        path,
        message,
      }),
    }))
    .filter(({ value, mistakes }) => value !== null || mistakes.length > 0);
}

function evaluate(
  document: Document,
  text: string,
  placeAt: (offset: number) => Place,
): Pick<YamlDocument, "value" | "mistakes"> {
  const fromParser = ({ pos, code, message }: YAMLError): Mistake => ({
    ...placeAt(pos[0]),
    message: code === "RESOURCE_EXHAUSTION" ? "nested too deeply to be read" : message,
  });
  if (document.errors.length > 0) {
    const [start = 0, end] = document.range ?? [];
    const hints = PASTED.flatMap(([pattern, message]) => {
      const offset = text.slice(start, end).search(pattern);
      return offset < 0 ? [] : { ...placeAt(start + offset), message };
    });
    return { value: undefined, mistakes: [...hints, ...document.errors.map(fromParser)] };
  }

  // An unknown tag, such as !Ref, would otherwise be read as plain text.
  const mistakes = document.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED").map(fromParser);
  try {
    const flaws = findFlaws(document);
    for (const { offset, path, message } of flaws) mistakes.push({ ...placeAt(offset), path, message });
    return { value: flaws.some(({ fatal }) => fatal) ? undefined : document.toJS({ maxAliasCount: -1 }), mistakes };
  } catch (error) {
    mistakes.push({ ...placeAt(document.contents?.range?.[0] ?? 0), message: messageOf(error) });
    return { value: undefined, mistakes };
  }
}

function offsetOf(document: Document, path: Path, part: "key" | "value"): number {
  const startOf = (node: unknown): number => (isNode(node) && node.range?.[0]) || 0;
  let key: unknown = document.contents;
  let value: unknown = document.contents;
  for (const step of path) {
    const parent = isAlias(value) ? value.resolve(document) : value;
    const item = isSeq(parent) && typeof step === "number" ? parent.items[step] : undefined;
    const entry = item ? { key: item, value: item } : pairsOf(document, parent).get(String(step));
    if (!entry) return startOf(key);
    ({ key, value } = entry);
  }
  // A block starts on the next line and an empty value nowhere, so the key is the better place for both.
  return startOf(part === "value" && isScalar(value) && value.value !== null ? value : key);
}

/** Keeps a large file with a mistake on every line from taking quadratic time. */
const pairsByMap = new WeakMap<object, Map<string, Pair>>();

/** A mapping's pairs by key, with those merged into it. */
function pairsOf(document: Document, node: unknown): Map<string, Pair> {
  const map = isAlias(node) ? node.resolve(document) : node;
  if (!isMap(map)) return new Map();
  let pairs = pairsByMap.get(map);
  if (!pairs) {
    const merged = map.items
      .filter(({ key }) => keyName(key) === "<<")
      .flatMap(({ value }) => (isSeq(value) ? value.items : [value]))
      .toReversed()
      .flatMap((source) => [...pairsOf(document, source)]);
    pairs = new Map([...merged, ...map.items.map((pair) => [keyName(pair.key), pair] as const)]);
    pairsByMap.set(map, pairs);
  }
  return pairs;
}

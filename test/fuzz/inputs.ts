import assert from "node:assert/strict";
import fc from "fast-check";

/** Each throws if its parser is wrong. */
export type Checks = Record<string, () => void | Promise<void>>;

export const HUGE = 1_000_000;
/** The most that the API server takes. */
export const DEEP = 10_000;
const LONGEST_MESSAGE = 1500;

export const INHERITED = ["__proto__", "constructor", "toString"];
const SPLINTERS = [..."\\\"'.,=!<>()[]{}*%/:-_+ \t\r\n\0e09", "\ud800", "\u2028", "é", "⚓", "null", ...INHERITED];

export const anyText = fc.oneof(fc.string({ unit: "binary" }), fc.string({ unit: fc.constantFrom(...SPLINTERS) }));

/** Valid text with a few stretches cut, repeated or replaced. */
export function mutated(valid: fc.Arbitrary<string>): fc.Arbitrary<string> {
  const edit = fc.tuple(fc.nat(), fc.nat(3), fc.option(fc.constantFrom("", ...SPLINTERS), { freq: 4 }));
  return fc.tuple(valid, fc.array(edit, { minLength: 1, maxLength: 3 })).map(([original, edits]) =>
    edits.reduce((text, [place, length, splinter]) => {
      const at = place % (text.length + 1);
      return text.slice(0, at) + (splinter ?? text.slice(at, at + length).repeat(2)) + text.slice(at + length);
    }, original),
  );
}

/** A JSON value of these few field names, so that paths made of them lead somewhere. */
export function documents(names: string[], leaf: fc.Arbitrary<unknown>): fc.Arbitrary<unknown> {
  const level = (depth: number): fc.Arbitrary<unknown> => {
    if (depth === 0) return leaf;
    const child = level(depth - 1);
    const map = fc.array(fc.tuple(fc.constantFrom(...names), child), { maxLength: 4 }).map(Object.fromEntries);
    return fc.oneof(leaf, fc.array(child, { maxLength: 2 }), map, map, map);
  };
  return level(4);
}

/** Each unit, a million characters of it, in each frame's `…`. These are what make a pattern backtrack. */
export function* floods(frames: string[], units: string[]): Generator<string> {
  for (const frame of frames) {
    for (const unit of units) yield frame.split("…").join(unit.repeat(HUGE / unit.length));
  }
}

export const nestedLists = (depth: number, inner = "") => "[".repeat(depth) + inner + "]".repeat(depth);
export const nestedMaps = (depth: number, inner = "1") => '{"a":'.repeat(depth) + inner + "}".repeat(depth);

/** What JSON cannot say, or not within the stack. */
export function oddValues(): unknown[] {
  const circular: unknown[] = [];
  circular.push(circular);
  return [1n, circular, JSON.parse(nestedLists(10 * DEEP)), Symbol("odd"), () => 1, Object.create(null), NaN];
}

/** Gives the answer, or undefined after a short error of the parser's own type. Anything else is thrown. */
export function answerOf<T>(Own: abstract new (...args: never[]) => Error, parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof Own)) throw error;
    const { length } = error.message;
    assert.ok(length > 0 && length <= LONGEST_MESSAGE, `an error's message has ${length} characters`);
    return undefined;
  }
}

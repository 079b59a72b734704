import assert from "node:assert/strict";
import fc from "fast-check";
import { parsePath, select } from "../../../functions/references/rules/path.ts";
import { mapSecrets, REDACTED } from "../../../infra/secrets/redact.ts";
import {
  answerOf,
  anyText,
  DEEP,
  documents,
  floods,
  HUGE,
  mutated,
  nestedLists,
  nestedMaps,
  type Checks,
} from "../inputs.ts";

interface Step {
  name: string;
  inList: boolean;
}

/** Every value in a document, with the way there. The models filter this, where the parsers follow a path. */
function nodesOf(value: unknown, way: Step[] = []): { value: unknown; way: Step[] }[] {
  const children = typeof value === "object" && value !== null ? Object.entries(value) : [];
  const inList = Array.isArray(value);
  return [{ value, way }, ...children.flatMap(([name, child]) => nodesOf(child, [...way, { name, inList }]))];
}

const NAMES = ["a", "ab", "0", "__proto__"];
const rulePath = fc
  .array(fc.tuple(fc.constantFrom(...NAMES, "length"), fc.constantFrom("", "", "[]", "[][]")), {
    minLength: 1,
    maxLength: 2,
  })
  .map((steps) => steps.map((step) => step.join("")).join("."));

const spell = (way: Step[]) => way.map(({ name, inList }) => (inList ? `[${name}]` : `.${name}`)).join("");

export const rulePaths: Checks = {
  "a path selects the values whose places it spells": () =>
    fc.assert(
      fc.property(rulePath, documents(NAMES, fc.constantFrom("x", "", null, 0)), (path, root) => {
        const expected = nodesOf(root)
          .filter(
            ({ value, way }) => value !== null && value !== "" && spell(way).replace(/\[\d+\]/g, "[]") === `.${path}`,
          )
          .map(({ value, way }) => ({ value, field: spell(way).slice(1) }));
        assert.deepEqual(select(root, parsePath(path)), expected);
      }),
    ),

  "a damaged path loses no character or is refused": () =>
    fc.assert(
      fc.property(fc.oneof(mutated(rulePath), anyText), (text) => {
        const steps = answerOf(SyntaxError, () => parsePath(text));
        if (steps) assert.equal(steps.join(".").replaceAll(".[]", "[]"), text);
      }),
    ),

  "huge paths are refused, and the longest is followed into a deep object": () => {
    for (const text of floods(["a…", "a…!"], ["a", ".a", "[]", "."])) {
      assert.equal(
        answerOf(SyntaxError, () => parsePath(text)),
        undefined,
      );
    }
    assert.equal(select(JSON.parse(nestedMaps(DEEP)), parsePath(`a${".a".repeat(255)}`)).length, 1);
  },
};

/** Whether the path leads to this place, or to one above it. */
function covers([step, ...steps]: string[], way: Step[]): boolean {
  const [here, ...rest] = way;
  if (step === undefined || !here) return step === undefined;
  if (!here.inList) return new RegExp(`^${step.replaceAll("*", ".*")}$`).test(here.name) && covers(steps, rest);
  if (step === "*") return covers(steps, rest);
  return covers([step, ...steps], rest) || (step === here.name && covers(steps, rest));
}

function redacted(json: string, path: string): unknown {
  const root = JSON.parse(json) as object;
  mapSecrets(root, [path], () => REDACTED);
  return root;
}

export const secretPaths: Checks = {
  "what a path covers is gone, and all else stays": () => {
    const step = fc.constantFrom(...NAMES, "*", "*", "a*", "*b", "a*b", "a*a", "*_*o*_", "**");
    const open = (root: unknown) => nodesOf(root).filter(({ value }) => value === "x");
    fc.assert(
      fc.property(fc.array(step, { minLength: 1, maxLength: 3 }), documents(NAMES, fc.constant("x")), (steps, root) => {
        const expected = open(root).filter(({ way }) => !covers(steps, way));
        assert.deepEqual(open(redacted(JSON.stringify(root), steps.join("."))), expected);
      }),
      { examples: [[["a", "0", "ab"], { a: [{ ab: "x" }, { ab: "x" }, { 0: { ab: "x" } }] }]] },
    );
  },

  "a path of any text changes nothing outside the object": () =>
    fc.assert(
      fc.property(mutated(fc.constantFrom("__proto__.toString", "constructor.prototype.*", "a*(b")), (path) => {
        redacted('{"a":{}}', path);
        assert.ok(
          !Object.values(Object.getOwnPropertyDescriptors(Object.prototype)).some(({ value }) => value === REDACTED),
        );
      }),
    ),

  "a huge name is matched at once": () => {
    const name = "a".repeat(HUGE);
    const root = redacted(JSON.stringify({ [name]: "x", [`${name}b`]: "x" }), "*a*a*b");
    assert.deepEqual(Object.values(root as object), ["x", REDACTED]);
  },

  "a secret at the bottom of deep lists is gone": () => {
    const root = redacted(`{"users":${nestedLists(DEEP, '{"password":"hunter2"}')}}`, "users.password");
    assert.doesNotMatch(JSON.stringify(root), /hunter2/);
  },
};

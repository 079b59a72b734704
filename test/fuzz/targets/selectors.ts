import assert from "node:assert/strict";
import fc from "fast-check";
import { DeclarationError } from "../../../shared/errors.ts";
import { compileFieldSelector, formatFieldSelector } from "../../../shared/selectors/fields.ts";
import { compileSelector, formatSelector, type LabelSelector } from "../../../shared/selectors/labels.ts";
import { answerOf, anyText, floods, mutated, oddValues, type Checks } from "../inputs.ts";

type Labels = Record<string, string>;
/** A term's text, and what it means. */
type Term<Subject> = [text: string, holds: (subject: Subject) => boolean];

const joined = <Subject>(term: fc.Arbitrary<Term<Subject>>) =>
  fc
    .array(term, { maxLength: 3 })
    .map((terms): Term<Subject> => [
      terms.map(([text]) => text).join(","),
      (subject) => terms.every(([, holds]) => holds(subject)),
    ]);

const space = fc.constantFrom("", " ", "\t ");
const key = fc.constantFrom("a", "in", "constructor", "example.com/a");
const value = fc.constantFrom("", "1", "20", "x.y", "notin");
const labels = fc.dictionary(key, value);
const labelSelector = joined(
  fc.tuple(key, value, value, space).chain(([key, one, other, _]) => {
    const of = (labels: Labels) => new Map(Object.entries(labels)).get(key);
    const isListed = (labels: Labels) => of(labels) === one || of(labels) === other;
    return fc.constantFrom<Term<Labels>>(
      [`${_}${key}${_}`, (labels) => of(labels) !== undefined],
      [`!${_}${key}`, (labels) => of(labels) === undefined],
      [`${key}${_}=${_}${one}`, (labels) => of(labels) === one],
      [`${key}==${one}${_}`, (labels) => of(labels) === one],
      [`${key}${_}!=${one}`, (labels) => of(labels) !== one],
      [`${key} in${_}(${one}${_},${_}${other})`, isListed],
      [`${key} notin${_}(${_}${one},${other})`, (labels) => !isListed(labels)],
      [`${key}${_}>${_}3`, (labels) => Number(of(labels) || NaN) > 3],
      [`${key}<3`, (labels) => Number(of(labels) || NaN) < 3],
    );
  }),
);

/** Whatever is accepted has a canonical text, which means the same. */
function expectConsistent<Selector, Subject>(
  format: (selector: Selector | string) => string,
  compile: (selector: Selector | string) => (subject: Subject) => boolean,
  selector: Selector,
  subject: Subject,
) {
  const text = answerOf(DeclarationError, () => format(selector));
  if (text === undefined) return assert.throws(() => compile(selector), DeclarationError);
  assert.equal(format(text), text);
  assert.equal(compile(text)(subject), compile(selector)(subject));
}

const checkLabels = (selector: unknown, subject: Labels = { a: "1" }) =>
  expectConsistent(formatSelector, compileSelector, selector as LabelSelector, subject);
const checkFields = (selector: unknown, subject: object = { a: "1" }) =>
  expectConsistent(formatFieldSelector, compileFieldSelector, selector as string, subject);

const objectForms = (odd: unknown) => [
  odd,
  { matchLabels: odd },
  { matchLabels: { a: odd } },
  { matchExpressions: odd },
  { matchExpressions: [odd] },
  ...["key", "operator", "values"].map((field) => ({
    matchExpressions: [{ key: "a", operator: "In", values: ["1"], [field]: odd }],
  })),
];

export const labelSelectors: Checks = {
  "a selector means what its terms mean": () =>
    fc.assert(
      fc.property(labelSelector, labels, ([text, holds], subject) => {
        assert.equal(compileSelector(text)(subject), holds(subject));
        checkLabels(text, subject);
      }),
    ),

  "damaged text is read consistently or refused": () =>
    fc.assert(fc.property(fc.oneof(mutated(labelSelector.map(([text]) => text)), anyText), labels, checkLabels)),

  "any value anywhere in the object form is read consistently or refused": () => {
    const checkEverywhere = (odd: unknown) => objectForms(odd).forEach((selector) => checkLabels(selector));
    fc.assert(fc.property(fc.oneof(fc.jsonValue(), anyText), checkEverywhere));
    oddValues().forEach(checkEverywhere);
  },

  "huge selectors are read or refused": () => {
    for (const text of floods(["…(", "a=…b c", "a…in", "a in (…", "…/a"], [" ", "a", "a."])) checkLabels(text);
    assert.equal(formatSelector(`${"a=1,".repeat(50_000)}a in (${"1,".repeat(50_000)}1)`), "a=1");
  },
};

const fieldValue = fc.string({ unit: fc.constantFrom(..."ab,=\\!"), maxLength: 2 });
const fields = fc.record({ a: fieldValue, b: fc.record({ c: fieldValue }) });
type Fields = { a: string; b: { c: string } };
const reader = fc.constantFrom<[string, (subject: Fields) => string]>(
  ["a", ({ a }) => a],
  ["b.c", ({ b }) => b.c],
  ["a.length", () => ""],
  ["__proto__", () => ""],
  ["b.constructor.name", () => ""],
);
const fieldSelector = joined(
  fc
    .tuple(reader, fc.constantFrom("=", "==", "!="), fieldValue, space)
    .map(([[path, read], sign, wanted, _]): Term<Fields> => [
      `${_}${path}${_}${sign}${wanted.replace(/[,=\\]/g, "\\$&")}${_}`,
      (subject) => (read(subject) === wanted) === (sign !== "!="),
    ]),
);

export const fieldSelectors: Checks = {
  "a selector means what its terms mean": () =>
    fc.assert(
      fc.property(fieldSelector, fields, ([text, holds], subject) => {
        assert.equal(compileFieldSelector(text)(subject), holds(subject));
        checkFields(text, subject);
      }),
    ),

  "damaged text and other values are read consistently or refused": () => {
    fc.assert(fc.property(fc.oneof(mutated(fieldSelector.map(([text]) => text)), anyText), fields, checkFields));
    oddValues().forEach((odd) => checkFields(odd));
  },

  "huge selectors are refused, and long ones read or refused": () => {
    for (const text of floods(["…", "a=…", "a…="], [" ", "\\,", ".a", "a"])) {
      assert.equal(
        answerOf(DeclarationError, () => formatFieldSelector(text)),
        undefined,
      );
      checkFields(text.slice(0, 8000) + text.slice(-8000));
    }
  },
};

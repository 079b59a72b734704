import fc from "fast-check";
import { expect, test } from "vitest";
import { Eraser } from "./eraser.ts";

const eventWith = (data: object, resourceVersion = "7") => ({
  id: `x.${resourceVersion}`,
  data: { object: { metadata: { name: "n", uid: "u", resourceVersion }, data } },
});

test("a value is erased as text, as a key, within JSON, a URL or base64, and nothing else is", () => {
  const values = fc.string({ minLength: 3, unit: "grapheme" }).map((text) => `Pw1${text}#9`);
  fc.assert(
    fc.property(values, fc.stringMatching(/^[a-z]{0,5}$/), (value, prefix) => {
      const eraser = new Eraser(value);
      const forms = [
        value,
        JSON.stringify({ value }),
        encodeURIComponent(value),
        Buffer.from(`${prefix}${value}!`).toString("base64"),
      ];
      for (const data of [{ [value]: 1 }, ...forms.map((form) => ({ id: `a ${form} b` }))]) {
        const event = eventWith({ ...data, other: "kept" });
        expect(eraser.isInRecord(JSON.stringify(event))).toBe(true);
        const scrubbed = JSON.stringify(eraser.scrub(event));
        expect(scrubbed).toMatch(/<redacted by watchbill>.*"other":"kept"/);
        expect(scrubbed).not.toContain("Pw1");
      }
    }),
    { seed: 1 },
  );
});

test.for([
  "pa%20ss%21%28w%2A%C3%B6%2F~",
  "pa+ss%21%28w%2A%C3%B6%2F~",
  "pa+ss%21%28w*%C3%B6%2F%7E",
  "pa%20ss%21%28w%2a%c3%b6%2f~",
  "pa%20ss%21%28w%2A%C3%B6/~",
])("a value is erased from a URL that has it as %s", (form) => {
  const scrubbed = new Eraser("pa ss!(w*ö/~").scrub(eventWith({ url: `db://host?p=${form}&a=b` }));
  expect(scrubbed).toEqual(eventWith({ url: "db://host?p=<redacted by watchbill>&a=b" }));
});

test("digits that happen to be in a resourceVersion are no find, but a number in the data is", () => {
  const eraser = new Eraser("123456");
  expect(eraser.isInRecord(JSON.stringify(eventWith({}, "91234567")))).toBe(false);
  expect(eraser.scrub(eventWith({ pin: 123456 }, "123456"))).toEqual(
    eventWith({ pin: "<redacted by watchbill>" }, "123456"),
  );
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { cloudEvent } from "../events/cloud-event.ts";
import { fromHttp, toHttp } from "./binding.ts";

test("any text in an attribute stays text, and comes back as it was in either mode", () => {
  const text = fc.string({ unit: "binary", minLength: 1 });
  fc.assert(
    fc.property(text, text, fc.constantFrom("binary" as const, "structured" as const), (id, subject, mode) => {
      const event = { ...cloudEvent("a.b", "/c", id, { subject }), subject };
      const { headers, body } = toHttp(event, mode);
      expect(Object.values(headers).join("")).toMatch(/^[!#-~]*$/);
      expect(fromHttp(headers, body)).toEqual(event);
    }),
    { seed: 4 },
  );
});

test("a quoted header is unquoted and decoded once, and bad UTF-8 is refused", () => {
  const headers = { "ce-specversion": "1.0", "ce-source": "/", "ce-type": "t" };
  const read = (id: string) => fromHttp({ ...headers, "ce-id": id }, Buffer.from("1")).id;
  expect(read('"a \\"b\\" %2541"')).toBe('a "b" %41');
  expect(() => read("%C0%A0")).toThrow("ce-id is not percent-encoded UTF-8");
  expect(() => read("")).toThrow("has no id");
});

import { describe, expect, it } from "vitest";
import { DeclarationError } from "../errors.ts";
import { compileFieldSelector, formatFieldSelector } from "./fields.ts";

describe("field selectors", () => {
  const object = { metadata: { name: "x" }, spec: { size: 3, on: true, text: "a,b=c\\" }, status: { phase: "Failed" } };

  it.each([
    ["", true],
    ["metadata.name=x,status.phase!=Running", true],
    ["metadata.name == x, spec.size=3, spec.on=true", true],
    ["spec.text=a\\,b\\=c\\\\,spec.size=3", true],
    ["spec.nodeName=", true],
    ["spec.unschedulable=false", true],
    ["spec.constructor=,metadata.name.length=", true],
    ["spec.nodeName!=", false],
    ["metadata.name=x,status.phase=Running", false],
  ])("%j gives %j", (selector, expected) => {
    expect(compileFieldSelector(selector)(object)).toBe(expected);
  });

  it.each(["metadata.name", "=x", "a..b=x", "a in (b)", "a=b=c", "a=b\\", "a=\\n", { a: "b" }])("refuse %j", (bad) => {
    expect(() => compileFieldSelector(bad)).toThrow(DeclarationError);
  });

  it("have one text whatever their order and spelling", () => {
    expect(formatFieldSelector("b!=2, a==1\\,,b!=2")).toBe("a=1\\,,b!=2");
  });
});

import { expect, test } from "vitest";
import { z } from "zod";
import { crdSourceOf, defineCrd } from "../../shared/index.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";
import { Conversion } from "./conversion.ts";

const spec = z.object({ link: z.string() });
const Page = defineCrd({ apiVersion: "a.example/v1", kind: "Page", spec }).withVersion("v2", {
  spec,
  toStored: (page) => ({ spec: { link: new URL(page.spec.link).href } }),
  fromStored: (page) => page,
});
const lines: string[] = [];
const telemetry = createTelemetry("info", { write: (line) => void lines.push(line) });
const conversion = new Conversion(undefined as never, telemetry, crdSourceOf(Page)!, "https://127.0.0.1");
const ask = (apiVersion: string, desiredAPIVersion: string) => {
  const objects = [{ apiVersion, kind: "Page", metadata: { name: "home" }, spec: { link: "nowhere" } }];
  return conversion.answer(JSON.stringify({ request: { uid: "1", desiredAPIVersion, objects } }));
};

test("a converter's error reaches the requester each time, and the log once", () => {
  const message = "Page home cannot be converted from a.example/v2 to a.example/v1: Invalid URL";
  for (const answer of [ask("a.example/v2", "a.example/v1"), ask("a.example/v2", "a.example/v1")]) {
    expect(JSON.parse(answer!).response).toEqual({ uid: "1", result: { status: "Failure", message } });
  }
  expect(lines).toEqual([expect.stringContaining(message)]);
});

test("a version that this code lacks is left to another replica", () => {
  expect([ask("a.example/v3", "a.example/v1"), ask("a.example/v1", "a.example/v3")]).toEqual([undefined, undefined]);
});

test.each(['{"password": sesame', "{}", '{"request":{"uid":"1","objects":[null]}}'])("%s is refused unquoted", (body) =>
  expect(() => conversion.answer(body)).toThrow(/^expected a ConversionReview$/),
);

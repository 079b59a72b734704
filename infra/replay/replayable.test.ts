import { expect, test } from "vitest";
import type { Service } from "../project/service.ts";
import { replayable } from "./replayable.ts";

const functions = [{ name: "site" }, { name: "greeter", url: "http://greeter.example" }];
const service = { name: "shop", functions, admission: [{ name: "check" }], sinks: [{ name: "feed" }] };

test.each([
  ["greeter", '"greeter" runs at its url'],
  ["check", '"check" is an admission function'],
  ["feed", '"feed" is a sink'],
  ["sight", 'there is no function "sight"; the reconcilers of shop are: site'],
])("%s cannot be replayed", (name, message) => {
  expect(() => replayable(service as unknown as Service, name)).toThrow(message);
});

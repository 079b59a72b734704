import { expect, test } from "vitest";
import { join } from "./joining.ts";

const stored = { version: "1.9.0", keeper: "first", nats: { replicas: 1 as const, storageClass: "fast" } };
const both = ["first", "second"];
const as = (service: string, more = {}) => ({ service, nats: undefined, takeOver: false, ...more });

test.each([
  ["its keeper", as("first"), both, "1.9.0", true],
  ["another service", as("second"), both, "1.9.0", false],
  ["another that is told to", as("second", { takeOver: true }), both, "1.9.0", true],
  ["another, once the keeper has gone", as("second"), ["second"], "1.9.0", true],
  ["a newer Watchbill", as("second"), both, "1.10.0", true],
  ["an older Watchbill, even as its keeper", as("first", { takeOver: true }), both, "1.8.0", false],
])("whether the platform is applied by %s", (_, joiner, services, version, applies) => {
  expect(join(stored, joiner, services, version)).toMatchObject({ applies, nats: stored.nats });
});

test("NATS can change its image, and not what its streams were made for", () => {
  const asking = (nats: object) => () => join(stored, as("first", { nats }), both, "1.9.0").nats;
  expect(asking({ ...stored.nats, image: "nats:3" })()).toHaveProperty("image", "nats:3");
  expect(asking({ ...stored.nats, replicas: 3 })).toThrow("does not fit the platform");
  expect(asking({ url: "tls://elsewhere" })).toThrow("does not fit the platform");
});

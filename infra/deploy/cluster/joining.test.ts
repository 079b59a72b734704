import { expect, test } from "vitest";
import { platformPart } from "../manifests/platform.ts";
import { contentOf, type PlatformRecord } from "../manifests/records.ts";
import { join } from "./joining.ts";

const nats = { replicas: 1 as const, storageClass: "fast" };
const settings = { image: "old", nats, history: { maxAge: "90d" }, monitoring: { namespace: "watching" } };
const stored = { version: "1.9.0", keeper: "first", supplier: "first", settings };
const both = ["first", "second"];
const as = (service: string, takeOver = false, more = {}) => ({
  service,
  takeOver,
  settings: { name: "kubernetes" as const, image: "new", history: { maxAge: "1h" }, ...more },
});

test.each([
  ["its keeper", as("first"), both, "1.9.0", "1h"],
  ["another service", as("second"), both, "1.9.0", undefined],
  ["another that is told to", as("second", true), both, "1.9.0", "1h"],
  ["another, once the keeper has gone", as("second"), ["second"], "1.9.0", "90d"],
  ["a newer Watchbill", as("second"), both, "1.10.0", "90d"],
  ["an older Watchbill, even as its keeper", as("first", true), both, "1.8.0", undefined],
])("the retention that is applied by %s", (_, joiner, services, version, maxAge) => {
  const joining = join(stored, joiner, services, version);
  expect([joining.nats, joining.platform?.settings.history?.maxAge]).toEqual([nats, maxAge]);
});

test("a newer Watchbill changes only the image, however often it deploys", () => {
  const joiner = as("second", false, { replicas: 9, env: { A: "b" }, nats: { ...nats, image: "nats:3" } });
  let record: PlatformRecord = { ...stored, version: "0.0.0-0" };
  for (let round = 0; round < 2; round++) {
    const { platform } = join(record, joiner, both);
    const { objects } = platformPart(platform!.keeper, platform!.settings, "second");
    record = contentOf(objects.find(({ metadata }) => metadata.name === "platform"))!;
    expect(record.settings).toEqual({ ...settings, image: "new", replicas: 2 });
  }
});

test("NATS can change its image, and not what its streams were made for", () => {
  const asking = (nats: object) => () => join(stored, as("first", false, { nats }), [], "1.9.0").nats;
  expect(asking({ ...nats, image: "nats:3" })()).toHaveProperty("image", "nats:3");
  expect(asking({ ...nats, replicas: 3 })).toThrow("does not fit the platform");
  expect(asking({ url: "tls://elsewhere" })).toThrow("does not fit the platform");
});

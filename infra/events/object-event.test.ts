import { expect, test } from "vitest";
import type { KubeObject } from "../../shared/index.ts";
import { encodeObjectEvent, isAbridged, UPDATED, versionOf, type ObjectEvent } from "./object-event.ts";

const MAX_PAYLOAD = 64 * 1024;
const LARGE = "x".repeat(MAX_PAYLOAD);

function encodeUpdate(metadata: object) {
  const object = {
    apiVersion: "v1",
    kind: "Thing",
    metadata: { name: "a", uid: "u", resourceVersion: "2", ...metadata },
  };
  const version = versionOf(object as KubeObject);
  const change = { id: "1", type: UPDATED, origin: "watch", object, current: version, previous: version } as const;
  const text = encodeObjectEvent(change, MAX_PAYLOAD);
  expect(Buffer.byteLength(text)).toBeLessThan(MAX_PAYLOAD);
  return JSON.parse(text) as ObjectEvent;
}

test("an object whose annotations are too large keeps its labels and owners", () => {
  const kept = { labels: { tier: "web" }, ownerReferences: [{ apiVersion: "v1", kind: "Thing", name: "b", uid: "v" }] };
  const { data } = encodeUpdate({ ...kept, annotations: { note: LARGE } });
  expect(data).toMatchObject({ object: { metadata: kept }, previous: { metadata: kept } });
  expect(isAbridged(data.object)).toBe(true);
});

test("an object whose other metadata is too large keeps its identity", () => {
  const { data } = encodeUpdate({ finalizers: [LARGE] });
  expect(data.object.metadata).toMatchObject({ name: "a", uid: "u", resourceVersion: "2" });
  expect(isAbridged(data.object)).toBe(true);
});

test("attributes hold no control characters, while the data has the exact name", () => {
  expect(encodeUpdate({ name: "a\nb" })).toMatchObject({
    name: "a\uFFFDb",
    subject: "a\uFFFDb",
    data: { object: { metadata: { name: "a\nb" } } },
  });
});

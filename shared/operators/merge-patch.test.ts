import { expect, test } from "vitest";
import { replacing, replacingFields } from "./merge-patch.ts";

const stored = { usage: { cpu: "1", memory: "1Gi", of: { pods: 2 } }, list: [1, 2], theirs: true };

test("a replacement removes what the new value lacks, at every depth", () => {
  expect(replacing(stored.usage, { cpu: "2", of: {} })).toEqual({ cpu: "2", memory: null, of: { pods: null } });
  expect(replacing(stored.usage, undefined)).toBeNull();
  expect(replacing(stored.list, [3])).toEqual([3]);
});

test("replacing fields leaves the others, and removes one that was written after the read", () => {
  expect(replacingFields(stored, { usage: { cpu: "1" }, later: undefined })).toEqual({
    usage: { cpu: "1", memory: null, of: null },
    later: null,
  });
});

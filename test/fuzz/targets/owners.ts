import assert from "node:assert/strict";
import fc from "fast-check";
import { annotationOwnership } from "../../../shared/ownership/annotation.ts";
import { MalformedOwnersError } from "../../../shared/ownership/errors.ts";
import {
  answerOf,
  anyText,
  DEEP,
  floods,
  INHERITED,
  mutated,
  nestedLists,
  nestedMaps,
  type Checks,
} from "../inputs.ts";

const KEY = "example.com/owners";
const ownership = annotationOwnership({ key: KEY });
const owner = { apiVersion: "example.com/v1", kind: "Newcomer", metadata: { name: "new", uid: "new" } };

const FIELDS = {
  apiVersion: anyText,
  kind: anyText,
  name: fc.string({ minLength: 1 }),
  namespace: anyText,
  uid: anyText,
};
const entriesWith = (names: string[]) =>
  fc
    .array(
      fc.tuple(
        fc.record(FIELDS),
        fc.dictionary(fc.constantFrom(...names), fc.jsonValue({ maxDepth: 1 }), { maxKeys: 1 }),
      ),
      {
        maxLength: 3,
      },
    )
    .map((entries) => JSON.stringify(entries.map(([known, other]) => ({ ...known, ...other }))));
const valid = entriesWith(["note", ...INHERITED]);

/** Gives the owners, having checked that they outlast another's coming and going. */
function read(text: string) {
  const dependent = { metadata: { name: "a", annotations: { [KEY]: text } } };
  const owners = answerOf(MalformedOwnersError, () => ownership.getOwners(dependent));
  if (!owners) return undefined;
  for (const { apiVersion, kind, name, uid } of owners) {
    for (const field of [apiVersion, kind, name, uid]) assert.equal(typeof field, "string");
  }
  ownership.setOwnerReference(owner, dependent);
  assert.ok(ownership.isOwner(owner, dependent));
  ownership.removeOwner(owner, dependent);
  assert.equal(JSON.stringify(ownership.getOwners(dependent)), JSON.stringify(owners));
  return owners;
}

const entry = (note: string) => `{"apiVersion":"v1","kind":"K","name":"n","uid":"u","note":${note}}`;

export const ownerAnnotations: Checks = {
  "entries are read as they were written, with other tools' fields": () =>
    fc.assert(fc.property(valid, (text) => assert.equal(JSON.stringify(read(text)), text))),

  "a damaged annotation is usable or refused": () => {
    const mistyped = entriesWith([...Object.keys(FIELDS), "controller"]);
    fc.assert(fc.property(fc.oneof(mutated(valid), mistyped, fc.json(), anyText), (text) => void read(text)));
  },

  "a long list is read, and huge or deep text refused": () => {
    assert.equal(read(`[${Array<string>(4000).fill(entry("1")).join()}]`)?.length, 4000);
    const deep = [nestedLists, nestedMaps].map((nested) => `[${entry(nested(DEEP))}]`);
    for (const text of [...deep, ...floods(["…", "[…"], ["[", '{"a":', "1,"])]) assert.equal(read(text), undefined);
  },
};

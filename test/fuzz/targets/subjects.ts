import assert from "node:assert/strict";
import fc from "fast-check";
import { identityOf } from "../../../infra/events/records.ts";
import { token, watchId, watchOf, withKey } from "../../../infra/nats/subjects.ts";
import type { Kind } from "../../../shared/index.ts";
import { anyText, floods, mutated, type Checks } from "../inputs.ts";

const SAFE = /^[\w=-]{1,96}$/;
/** As it would come from the API server, which sends UTF-8. */
const wellFormed = (text: string) => Buffer.from(text).toString();
const name = fc.oneof(anyText, mutated(fc.constantFrom("a_2eb", "_", "x".repeat(96)))).map(wellFormed);

export const subjects: Checks = {
  "a token is safe, and either spells its text or differs from its neighbour's": () =>
    fc.assert(
      fc.property(name, name, (text, more) => {
        const made = token(text);
        assert.match(made, SAFE);
        if (!made.includes("=")) assert.equal(made === "_" ? "" : decodeURIComponent(made.replaceAll("_", "%")), text);
        assert.equal(token(text + more) === made, more === "");
      }),
    ),

  "no name adds a token to an object's id": () =>
    fc.assert(
      fc.property(name, name, name, name, (apiVersion, kind, namespace, name) => {
        const watch = watchId({ apiVersion, kind, projection: "whole", secret: [] } satisfies Kind);
        const id = withKey(watch, { namespace, name });
        assert.equal(id.split(".").filter((part) => SAFE.test(part)).length, 7);
        assert.equal(watchOf(id), watch);
        assert.deepEqual(identityOf(id).split(".").slice(2), [kind, namespace, name].map(token));
      }),
    ),

  "huge names give short tokens that differ": () => {
    const tokens = Array.from(floods(["…a", "…b"], ["a", ".", "a.", "⚓"]), (text) => token(text));
    for (const made of tokens) assert.match(made, SAFE);
    assert.equal(new Set(tokens).size, tokens.length);
  },
};

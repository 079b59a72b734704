import assert from "node:assert/strict";
import { validateHeaderValue } from "node:http";
import fc from "fast-check";
import {
  abridgedIfTooDeep,
  encodeObjectEvent,
  isAbridged,
  UPDATED,
  versionOf,
  withStateSequence,
  type ObjectEvent,
} from "../../../infra/events/object-event.ts";
import { fromHttp, toHttp, type AnyEvent } from "../../../infra/http/binding.ts";
import { Refusal } from "../../../infra/http/refusal.ts";
import type { KubeObject } from "../../../shared/index.ts";
import { answerOf, anyText, DEEP, floods, HUGE, mutated, nestedLists, nestedMaps, type Checks } from "../inputs.ts";

const asJson = (value: unknown) => JSON.stringify(value);
const text = fc.string({ unit: "binary", minLength: 1 });
const event = fc.record({
  specversion: fc.constant("1.0" as const),
  id: text,
  source: text,
  type: text,
  time: text,
  subject: fc.oneof(text, fc.constantFrom('"a"', "%41", "\\", " a ", "")),
  data: fc.jsonValue({ maxDepth: 2 }),
});
const STRUCTURED = { "content-type": "application/cloudevents+json" };

function expectUsable(read: AnyEvent | undefined) {
  if (!read) return;
  for (const value of [read.id, read.source, read.type]) assert.ok(typeof value === "string" && value !== "");
  for (const value of [read.time, read.subject, read.traceparent]) assert.equal(typeof (value ?? ""), "string");
}

export const httpBinding: Checks = {
  "an event survives either mode, in headers that Node will send": () =>
    fc.assert(
      fc.property(event, fc.constantFrom("binary", "structured"), (sent, mode) => {
        const { headers, body } = toHttp(sent, mode);
        for (const [name, value] of Object.entries(headers)) validateHeaderValue(name, value);
        assert.equal(asJson(fromHttp(headers, body)), asJson(sent));
      }),
    ),

  "damaged headers give a usable event or a Refusal": () => {
    const name = fc.constantFrom("ce-id", "ce-specversion", "ce-data", "ce-__proto__", "ce-", "content-type");
    const value = fc.oneof(anyText, mutated(fc.constantFrom('"a\\"b"', "%E2%9A%93", STRUCTURED["content-type"])));
    fc.assert(
      fc.property(event, fc.dictionary(name, value, { maxKeys: 2 }), (sent, damage) => {
        const { headers, body } = toHttp(sent);
        expectUsable(answerOf(Refusal, () => fromHttp({ ...headers, ...damage }, body)));
      }),
    );
  },

  "a damaged body gives a usable event or a Refusal": () => {
    const damage = fc.dictionary(fc.constantFrom("id", "time", "subject", "traceparent"), fc.jsonValue());
    const mistyped = fc.tuple(event, damage).map(([sent, fields]) => asJson({ ...sent, ...fields }));
    fc.assert(
      fc.property(fc.oneof(mutated(event.map(asJson)), mistyped, fc.json()), (body) =>
        expectUsable(answerOf(Refusal, () => fromHttp(STRUCTURED, Buffer.from(body)))),
      ),
    );
  },

  "huge headers and deep bodies are read or refused": () => {
    const headers = { "ce-specversion": "1.0", "ce-source": "s", "ce-type": "t" };
    for (const id of floods(['"…', '"…"'], ['"', "\\", "%", "%41"])) {
      expectUsable(answerOf(Refusal, () => fromHttp({ ...headers, "ce-id": id }, Buffer.from("1"))));
    }
    for (const body of [nestedLists(HUGE / 10), "[".repeat(HUGE)]) {
      assert.equal(
        answerOf(Refusal, () => fromHttp(STRUCTURED, Buffer.from(body))),
        undefined,
      );
    }
  },
};

const thing = (name: string, spec: unknown, note = "") =>
  ({
    apiVersion: "example.com/v1",
    kind: "Thing",
    metadata: { name, uid: "u", resourceVersion: "1", annotations: { note } },
    spec,
  }) as unknown as KubeObject;

/** Encodes an update as the bridge does, and reads it as a consumer does. */
function carried(object: KubeObject, before: KubeObject, maxPayload: number) {
  const [current, previous] = [object, before].map((version) => versionOf(abridgedIfTooDeep(version)));
  const change = { id: "id", type: UPDATED, origin: "watch", object, current: current!, previous } as const;
  const encoded = withStateSequence(encodeObjectEvent(change, maxPayload), 7);
  assert.ok(Buffer.byteLength(encoded) <= maxPayload, "the event is too large for NATS");
  const read = JSON.parse(encoded) as ObjectEvent;
  assert.equal(read.statesequence, "7");
  assert.doesNotMatch(read.name, /[\p{Cc}\p{Cs}]/u);
  return read.data;
}

export const natsBinding: Checks = {
  "an event fits its message, and each version in it is whole or says that it is not": () => {
    const filler = fc.oneof(
      anyText,
      fc.tuple(anyText, fc.nat(3000)).map(([unit, times]) => unit.repeat(times)),
    );
    const version = fc.tuple(fc.jsonValue({ maxDepth: 2 }), filler, filler);
    fc.assert(
      fc.property(filler, version, version, (name, ...versions) => {
        const sent = versions.map(([value, bulk, note]) => thing(name, { value, bulk }, note));
        const { object, previous } = carried(sent[0]!, sent[1]!, 32_768);
        const isSmall = Buffer.byteLength(asJson(sent)) < 20_000;
        for (const [at, read] of [object, previous!].entries()) {
          if (isSmall || !isAbridged(read)) assert.equal(asJson(read), asJson(sent[at]));
          else assert.ok(read.metadata.uid === "u" && name.startsWith(read.metadata.name));
        }
      }),
    );
  },

  "an object is abridged if it is too deep to serialise, and only then": () => {
    for (const nested of [nestedLists, nestedMaps]) {
      const [deep, shallow] = [DEEP, 499].map((depth) => thing("a", JSON.parse(nested(depth))));
      const { object, previous } = carried(deep!, shallow!, HUGE);
      assert.ok(isAbridged(object));
      assert.deepEqual(structuredClone(previous), shallow);
    }
  },
};

import assert from "node:assert/strict";
import { Readable } from "node:stream";
import fc from "fast-check";
import { parseLine, splitLines } from "../../../infra/kube/watch.ts";
import { ApiError } from "../../../shared/errors.ts";
import { answerOf, anyText, floods, HUGE, mutated, nestedMaps, type Checks } from "../inputs.ts";

const TYPES = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK"];
const change = fc.record({
  type: fc.constantFrom(...TYPES),
  object: fc.record({ metadata: fc.record({ name: anyText }), spec: fc.jsonValue({ maxDepth: 2 }) }),
});
const failure = fc.record({
  type: fc.constant("ERROR"),
  object: fc.record({ code: fc.nat(599), reason: anyText, message: anyText }),
});
const line = fc.oneof(change, failure).map((event) => JSON.stringify(event));
const misshapen = fc.record({ type: fc.constantFrom(...TYPES, "ERROR", "added", 1), object: fc.jsonValue() });

async function linesOf(chunks: Iterable<Buffer>, mostBytes?: number) {
  const lines: string[] = [];
  for await (const batch of splitLines(Readable.from(chunks), mostBytes)) for (const text of batch) lines.push(text);
  return lines;
}

function* pieces(bytes: Buffer, size: number) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

export const watchLines: Checks = {
  "events come out as they went in, however the bytes are cut": () =>
    fc.assert(
      fc.asyncProperty(fc.array(line, { maxLength: 4 }), fc.integer({ min: 5, max: 200 }), async (lines, size) => {
        const found = await linesOf(pieces(Buffer.from(lines.map((text) => `${text}\n`).join("")), size));
        assert.deepEqual(
          found.map((text) => JSON.stringify(parseLine(text))),
          lines,
        );
      }),
    ),

  "a damaged line is a usable event or an ApiError": () =>
    fc.assert(
      fc.property(
        fc.oneof(
          mutated(line),
          misshapen.map((event) => JSON.stringify(event)),
          fc.json(),
        ),
        (text) => {
          const event = answerOf(ApiError, () => parseLine(text));
          if (event?.type === "ERROR") assert.equal(typeof event.object.code, "number");
          else if (event) assert.ok(TYPES.includes(event.type) && event.object instanceof Object);
        },
      ),
    ),

  "huge and deep lines are read or refused": async () => {
    for (const text of floods(["…", '{"type":"ADDED","object":…'], ["[", '{"a":', "9", " "])) {
      assert.equal(
        answerOf(ApiError, () => parseLine(text)),
        undefined,
      );
    }
    assert.equal(parseLine(`{"type":"ADDED","object":${nestedMaps(HUGE / 10)}}`).type, "ADDED");
    const long = "x".repeat(16 * HUGE);
    assert.ok((await linesOf(pieces(Buffer.from(`${long}\n`), 1024)))[0] === long);
    assert.deepEqual(await linesOf([Buffer.alloc(HUGE, "\n")]), []);
  },

  "a line with no end is refused at the limit, and many short ones are not": async () => {
    const chunk = Buffer.alloc(1000, "x");
    await assert.rejects(linesOf(Array<Buffer>(200).fill(chunk), 100_000), ApiError);
    const short = Array.from({ length: 200 }, () => [chunk, Buffer.from("\nx")]).flat();
    assert.equal((await linesOf(short, 100_000)).length, 200);
  },
};

import assert from "node:assert/strict";
import fc from "fast-check";
import { Quantity, QuantityError } from "../../../shared/quantities/quantity.ts";
import { answerOf, anyText, floods, INHERITED, mutated, oddValues, type Checks } from "../inputs.ts";

/** Each suffix with its worth, as a fraction. */
const suffix = fc.oneof(
  fc.nat(9).map((at) => ({ text: "num kMGTPE"[at]!.trim(), over: 1000n ** BigInt(at), under: 10n ** 9n })),
  fc.nat(5).map((at) => ({ text: `${"KMGTPE"[at]}i`, over: 1024n ** BigInt(at + 1), under: 1n })),
  fc.nat(60).map((at) => ({ text: `e${at - 30}`, over: 10n ** BigInt(at), under: 10n ** 30n })),
);
const digits = (minLength: number) => fc.string({ unit: fc.constantFrom(..."0123456789"), minLength, maxLength: 12 });
const quantity = fc
  .tuple(fc.constantFrom("", "+", "-"), digits(1), digits(0), suffix)
  .map(([sign, whole, fraction, unit]) => {
    const over = BigInt(whole + fraction) * unit.over * 10n ** 9n;
    const under = unit.under * 10n ** BigInt(fraction.length);
    const size = over / under + (over % under > 0n ? 1n : 0n);
    return {
      text: `${sign}${whole}${fraction && "."}${fraction}${unit.text}`,
      nanos: size > (2n ** 63n - 1n) * 10n ** 9n ? undefined : sign === "-" ? -size : size,
    };
  });

/** Gives the value in billionths, having checked that printing keeps it. */
function read(value: unknown): bigint | undefined {
  const parsed = answerOf(QuantityError, () => Quantity.parse(value));
  if (parsed) assert.equal(Quantity.parse(parsed.toString()).nanos, parsed.nanos);
  return parsed?.nanos;
}

export const quantities: Checks = {
  "a quantity is worth what its digits and suffix say": () =>
    fc.assert(fc.property(quantity, ({ text, nanos }) => assert.equal(read(text), nanos))),

  "damaged text and other values are read or refused": () => {
    const damaged = mutated(quantity.map(({ text }) => text));
    fc.assert(fc.property(fc.oneof(damaged, anyText, fc.double(), fc.anything()), (value) => void read(value)));
  },

  "huge and odd values are refused": () => {
    const huge = floods(["…", "1e…", "0.…1", "1e-…"], ["9", "0"]);
    for (const value of ["1e999999999", ...INHERITED, ...huge, ...oddValues()]) assert.equal(read(value), undefined);
  },
};

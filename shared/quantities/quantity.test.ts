import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Quantity, QuantityError } from "./index.ts";

const RUNS = { seed: 1024, numRuns: 1000 };
const { parse } = Quantity;

const quantities = fc
  .tuple(
    fc.integer({ min: -999_999, max: 999_999 }),
    fc.nat(9999),
    fc.constantFrom("", "n", "m", "k", "G", "Ki", "Gi", "e3", "e-7"),
  )
  .map(([whole, fraction, suffix]) => parse(`${whole}.${fraction}${suffix}`));

describe("parsing", () => {
  test.each([
    ["8000m", "8"],
    ["1.5Gi", "1536Mi"],
    ["1024Mi", "1Gi"],
    ["0.5Ki", "512"],
    ["1000", "1k"],
    ["1E", "1E"],
    ["1E3", "1e3"],
    ["15e2", "1500"],
    ["+.5", "500m"],
    ["5.", "5"],
    ["-0Gi", "0"],
    ["0.1n", "1n"],
    ["-1e-99", "-1e-9"],
    ["9223372036854775807", "9223372036854775807"],
    [0.5, "500m"],
    [12, "12"],
    [1e-7, "100e-9"],
  ])("%j is %s", (value, canonical) => {
    expect(parse(value).toString()).toBe(canonical);
  });

  test.each<unknown>([
    "",
    ".",
    "-",
    "Gi",
    "1 Gi",
    " 1",
    "1\n",
    "1GB",
    "1K",
    "1ki",
    "1e",
    "1e1.5",
    "1e3Ki",
    "1,5",
    "0x10",
    "١",
  ])("%j is no quantity", (text) =>
    expect(() => parse(text)).toThrow(`expected a quantity such as 2, 500m or 8Gi, found ${JSON.stringify(text)}`),
  );

  test("other types are refused", () => {
    for (const value of [undefined, null, true, NaN, Infinity, ["1"], {}])
      expect(() => parse(value)).toThrow(QuantityError);
  });

  test("values that could not be kept exact are refused", () => {
    for (const text of ["8Ei", "-8Ei", "1e19"]) expect(() => parse(text)).toThrow("below 8Ei");
    expect(() => parse(2 ** 53)).toThrow("in quotes");
  });

  test("huge exponents and texts are refused at once, in few words", () => {
    const started = performance.now();
    for (const text of ["1e999999999", "1e-999999999", "0e999999999", "9".repeat(1e6), `0.${"0".repeat(1e6)}1`]) {
      expect(() => parse(text)).toThrow(/^expected a quantity.{0,120}$/);
    }
    expect(performance.now() - started).toBeLessThan(1000);
  });

  test("any text gives a quantity or a QuantityError", () => {
    const texts = fc.string({ unit: fc.constantFrom(..."0123456789.+-eEinumkKMG"), maxLength: 8 });
    const property = fc.property(texts, (text) => {
      try {
        return parse(text) instanceof Quantity;
      } catch (error) {
        return error instanceof QuantityError;
      }
    });
    fc.assert(property, RUNS);
  });

  test("printing loses nothing", () => {
    fc.assert(
      fc.property(quantities, (quantity) => parse(quantity.toString()).compare(quantity) === 0),
      RUNS,
    );
  });
});

describe("arithmetic", () => {
  test("is exact where floating point is not", () => {
    expect(parse(0.1).plus(parse(0.2)).toString()).toBe("300m");
    expect(parse("7Ei").plus(parse("1n")).minus(parse("7Ei")).toString()).toBe("1n");
  });

  test("keeps the notation of the first quantity that is not zero", () => {
    expect(JSON.stringify(Quantity.ZERO.plus(parse("8Gi")).minus(parse("512Mi")))).toBe('"7680Mi"');
    expect(parse("1G").plus(parse("1Gi")).toString()).toBe("2073741824");
  });

  test("agrees with whole numbers of thousandths", () => {
    const thousandths = fc.bigInt({ min: -(10n ** 20n), max: 10n ** 20n });
    const property = fc.property(thousandths, thousandths, (a, b) => {
      const [x, y] = [parse(`${a}m`), parse(`${b}e-3`)];
      expect(x.plus(y).compare(parse(`${a + b}m`))).toBe(0);
      expect(x.minus(y).compare(parse(`${a - b}m`))).toBe(0);
      expect(x.compare(y)).toBe(Math.sign(Number(a - b)));
    });
    fc.assert(property, RUNS);
  });

  test("does not depend on order, and subtraction undoes addition", () => {
    const property = fc.property(quantities, quantities, quantities, (a, b, c) => {
      expect(a.plus(b).plus(c).compare(c.plus(b).plus(a))).toBe(0);
      expect(a.plus(b).minus(b).compare(a)).toBe(0);
    });
    fc.assert(property, RUNS);
  });
});

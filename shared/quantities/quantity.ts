import { quote } from "../untrusted.ts";
import { NANOS_IN_ONE, readAmount, writeAmount, type Amount } from "./notation.ts";

const LONGEST_TEXT = 64;
const LARGEST_NANOS = (2n ** 63n - 1n) * NANOS_IN_ONE;

/** A value is not a quantity. The message says what was expected, and leaves it to the caller to say where. */
export class QuantityError extends Error {
  override name = "QuantityError";

  constructor(expected: string, found: unknown) {
    super(`expected ${expected}, found ${found === undefined ? "nothing" : quote(found)}`);
  }
}

/**
 * A Kubernetes quantity, with exact arithmetic. It never changes once made.
 *
 * @example
 * Quantity.parse("8").plus(Quantity.parse(4)).minus(Quantity.parse("500m")).toString(); // "11500m"
 */
export class Quantity {
  static readonly ZERO = new Quantity({ nanos: 0n, notation: "decimal" });

  private constructor(private readonly amount: Amount) {}

  /** Reads text or a bare number. Anything else, however large, gets a QuantityError at once. */
  static parse(value: unknown): Quantity {
    if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
      throw new QuantityError("a number this large in quotes, which keep it exact", value);
    }
    const text = typeof value === "number" ? String(value) : value;
    const amount = typeof text === "string" && text.length <= LONGEST_TEXT ? readAmount(text) : undefined;
    if (!amount) throw new QuantityError("a quantity such as 2, 500m or 8Gi", value);
    if (amount.nanos > LARGEST_NANOS || amount.nanos < -LARGEST_NANOS) {
      throw new QuantityError("a quantity below 8Ei", value);
    }
    return new Quantity(amount);
  }

  /** The result is printed in this quantity's notation, or in the other's if this is zero. */
  plus(other: Quantity): Quantity {
    return this.movedBy(other.amount.nanos, other);
  }

  minus(other: Quantity): Quantity {
    return this.movedBy(-other.amount.nanos, other);
  }

  /** By value, so `8000m` and `8` give 0. */
  compare(other: Quantity): -1 | 0 | 1 {
    return this.minus(other).sign;
  }

  /** The exact value, in billionths. */
  get nanos(): bigint {
    return this.amount.nanos;
  }

  get sign(): -1 | 0 | 1 {
    return this.amount.nanos === 0n ? 0 : this.amount.nanos > 0n ? 1 : -1;
  }

  /** The amount in units of which `inOne` make one, rounded up: 1000 gives millicores. Exact up to 2^53. */
  toUnits(inOne = 1): number {
    const nanos = this.amount.nanos * BigInt(inOne);
    return Number(nanos / NANOS_IN_ONE + (nanos % NANOS_IN_ONE > 0n ? 1n : 0n));
  }

  /** The API server's canonical form: `1.5Gi` gives `1536Mi`. */
  toString(): string {
    return writeAmount(this.amount);
  }

  toJSON(): string {
    return this.toString();
  }

  private movedBy(nanos: bigint, other: Quantity): Quantity {
    const { notation } = (this.sign === 0 ? other : this).amount;
    return new Quantity({ nanos: this.amount.nanos + nanos, notation });
  }
}

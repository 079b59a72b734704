/** Kubernetes keeps nine decimal places, so every quantity is a whole number of billionths. */
export const NANOS_IN_ONE = 10n ** 9n;

/** `1500M`, `1536Mi` or `15e8`. It decides how a quantity is printed, and never its value. */
export type Notation = "decimal" | "binary" | "exponent";

export interface Amount {
  nanos: bigint;
  notation: Notation;
}

/** Each is 1000 times the one before, from a billionth. */
const DECIMAL_SUFFIXES = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/** Each is 1024 times the one before, from one. */
const BINARY_SUFFIXES = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

// The exponent has two digits at most, since its power of ten is worked out in full.
const SYNTAX = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([+-]?0*\d{1,2})|([KMGTPE]i)|([numkMGTPE]?))$/;

/** Gives undefined for text that is no quantity. Anything finer than a billionth is rounded away from zero. */
export function readAmount(text: string): Amount | undefined {
  const match = SYNTAX.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", exponent, binary = "", decimal = ""] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(BINARY_SUFFIXES.indexOf(binary));
  const shift = 3 * DECIMAL_SUFFIXES.indexOf(decimal) + Number(exponent ?? 0) - fraction.length;
  const power = 10n ** BigInt(Math.abs(shift));
  const size = shift >= 0 ? digits * power : (digits + power - 1n) / power;
  return { nanos: sign === "-" ? -size : size, notation: binary ? "binary" : exponent ? "exponent" : "decimal" };
}

/** The API server's canonical form: no fraction, and the largest suffix that loses nothing. */
export function writeAmount({ nanos, notation }: Amount): string {
  if (nanos === 0n) return "0";
  const units = nanos / NANOS_IN_ONE;
  if (notation === "binary" && nanos % NANOS_IN_ONE === 0n && (units >= 1024n || units <= -1024n)) {
    const { rest, times } = divideOut(units, 1024n, BINARY_SUFFIXES.length - 1);
    return `${rest}${BINARY_SUFFIXES[times]}`;
  }
  const { rest, times } = divideOut(nanos, 1000n, DECIMAL_SUFFIXES.length - 1);
  if (notation !== "exponent") return `${rest}${DECIMAL_SUFFIXES[times]}`;
  const exponent = 3 * times - 9;
  return exponent === 0 ? `${rest}` : `${rest}e${exponent}`;
}

function divideOut(value: bigint, factor: bigint, mostTimes: number): { rest: bigint; times: number } {
  let [rest, times] = [value, 0];
  for (; times < mostTimes && rest % factor === 0n; times++) rest /= factor;
  return { rest, times };
}

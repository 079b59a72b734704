import { InvalidArgumentError } from "commander";

/** A parser for a whole number, followed by one of these units if there are any. */
export function amount(
  expected: string,
  units: Record<string, number> = { "": 1 },
  [least, most] = [1, Infinity],
): (text: string) => number {
  return (text) => {
    const [, digits, unit = ""] = /^(\d+)([A-Za-z]*)$/.exec(text) ?? [];
    const value = Number(digits) * (units[unit] ?? NaN);
    if (!(value >= least && value <= most)) throw new InvalidArgumentError(`Expected ${expected}.`);
    return value;
  };
}

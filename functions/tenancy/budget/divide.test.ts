import fc from "fast-check";
import { expect, test } from "vitest";
import { fromAmounts, NOTHING, toAmounts, type Resources } from "../resources.ts";
import { divide, type Applicant, type Share, type Verdict } from "./divide.ts";

const cpu = (count: number) => fromAmounts({ cpu: String(count) });
const cpusOf = (resources?: Resources) => Number(resources?.get("cpu") ?? 0);
const total = (lists: (Resources | undefined)[]) => lists.reduce((sum, list) => sum + cpusOf(list), 0);
const fresh = (wants: Resources, name = "a"): Applicant => ({ name, share: { serial: 0 }, wants, exists: false });

const round = fc.record({
  budget: fc.nat(12),
  children: fc.array(fc.record({ wants: fc.option(fc.nat(6)), acknowledges: fc.boolean() }), {
    minLength: 4,
    maxLength: 4,
  }),
});

test("whatever children want, and however late they acknowledge, what they hold never rises above the budget", () => {
  const property = fc.property(fc.array(round, { maxLength: 12 }), (rounds) => {
    let applicants = [1, 2, 3, 4].map(() => fresh(cpu(0)));
    for (const { budget, children } of rounds) {
      applicants = applicants.map((one, at) => {
        const { wants, acknowledges } = children[at]!;
        return {
          ...one,
          wants: wants === null ? "nothing" : cpu(wants),
          ...(acknowledges && { acknowledged: one.share.serial }),
        };
      });
      const { verdicts, charged } = divide(cpu(budget), NOTHING, applicants);
      expect(total(verdicts.map(({ offer }) => offer))).toBeLessThanOrEqual(budget);
      expect(cpusOf(charged)).toBe(total(verdicts.map(({ held }) => held)));
      expect(cpusOf(charged)).toBeLessThanOrEqual(Math.max(budget, total(applicants.map(({ share }) => share.held))));
      applicants = applicants.map((one, at) => {
        const { serial, offer, held } = verdicts[at]!;
        const mayUse = one.acknowledged === one.share.serial ? one.share.offer : one.share.held;
        expect(cpusOf(held)).toBeGreaterThanOrEqual(Math.max(cpusOf(offer), cpusOf(mayUse)));
        return { ...one, share: { serial, offer, held } };
      });
    }
  });
  fc.assert(property, { seed: 5, numRuns: 300 });
});

test("grants end before the ledger outgrows an annotation", () => {
  const { verdicts } = divide(
    cpu(10_000),
    NOTHING,
    Array.from({ length: 3000 }, (_, at) => fresh(cpu(1), `team-${at}`)),
  );
  expect(verdicts[1000]).toMatchObject({ offer: cpu(1) });
  expect(verdicts.at(-1)).toMatchObject({ offer: undefined, blockedBy: "count/namespaces" });
});

test("what a child still uses above a smaller grant stays charged, and only that", () => {
  const [before, offer] = [fromAmounts({ cpu: "8", memory: "8" }), fromAmounts({ cpu: "1", memory: "1" })];
  const heldWith = (excess: Record<string, string>, share: Share = { serial: 2, offer, held: before }) => {
    const applicant = { name: "a", share, wants: share.offer ?? "nothing", acknowledged: 2, exists: true } as const;
    const [{ held }] = divide(before, NOTHING, [{ ...applicant, excess: fromAmounts(excess) }]).verdicts as [Verdict];
    return held && toAmounts(held);
  };
  expect(heldWith({ cpu: "4" })).toEqual({ cpu: "5", memory: "1" });
  expect(heldWith({ cpu: "99", configmaps: "1" })).toEqual({ cpu: "8", memory: "1" });
  expect(heldWith({})).toEqual({ cpu: "1", memory: "1" });
  expect(heldWith({ cpu: "4" }, { serial: 2, held: before })).toEqual({ cpu: "4" });
  expect(heldWith({}, { serial: 2, held: before })).toBeUndefined();
});

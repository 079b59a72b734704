import { Quantity } from "watchbill";
import {
  amountOf,
  areEqual,
  capped,
  largest,
  NOTHING,
  remainder,
  shortOf,
  sum,
  toAmounts,
  withoutZeros,
  type Resources,
} from "../resources.ts";

/** In a budget, this limits the namespaces below. Each child costs 1, and may be given some for children of its own. */
const NAMESPACES = "count/namespaces";
const ONE_NAMESPACE: Resources = new Map([[NAMESPACES, Quantity.parse(1)]]);

/** An object's annotations may hold 256 KiB, and the shares must fit in one. */
const LEDGER_BYTES = 240_000;

/** What a parent has promised one child. */
export interface Share {
  serial: number;
  /** What the child may have from now on. Undefined unless it is granted. */
  offer?: Resources;
  /** What it may still have, until it acknowledges the offer and uses no more. Never less than the offer. */
  held?: Resources;
}

export interface Applicant {
  name: string;
  share: Share;
  /** An empty list asks for no limits, `"same"` for no change, and `"nothing"` for the end of the grant. */
  wants: Resources | "same" | "nothing";
  acknowledged?: number;
  /** What its subtree still takes up beyond the offer that it has acknowledged. */
  excess?: Resources;
  /** Whether its namespace exists, even if it holds nothing. */
  exists: boolean;
}

export interface Verdict extends Share {
  blockedBy?: string;
  /** It has lost its grant just now, since the budget no longer covers it. */
  isDisplaced?: boolean;
}

/**
 * Divides a budget among applicants, who come oldest first. What they hold together never rises above the budget, and
 * what one gives up is handed on only after it has acknowledged that and stopped using it. `used` is what the
 * parent itself consumes.
 */
export function divide(
  budget: Resources,
  used: Resources,
  applicants: readonly Applicant[],
): { verdicts: Verdict[]; charged: Resources } {
  let unoffered = budget;
  const seats = applicants.map((applicant) => {
    const { share, acknowledged } = applicant;
    const verdict: Verdict = { ...share, offer: withoutGrowth(applicant, budget) };
    if (acknowledged === share.serial) verdict.held = stillHeld(applicant);
    const isDisplaced = !!verdict.offer && !!shortOf(unoffered, costOf(verdict.offer));
    if (isDisplaced) Object.assign(verdict, { offer: undefined, isDisplaced });
    unoffered = remainder(unoffered, costOf(verdict.offer));
    return { applicant, verdict };
  });

  const chargeOf = ({ exists }: Applicant, held?: Resources): Resources =>
    costOf(held ?? (exists ? NOTHING : undefined));
  let charged = sum(seats.map(({ applicant, verdict }) => chargeOf(applicant, verdict.held)));
  let bytes = seats.reduce((total, { applicant, verdict }) => total + bytesOf(applicant, verdict.held), 0);

  for (const { applicant, verdict } of seats) {
    const { wants } = applicant;
    if (typeof wants === "string" || (verdict.offer && areEqual(verdict.offer, wants))) continue;
    const held = largest([verdict.held ?? NOTHING, wants]);
    const moreOffered = remainder(costOf(wants), costOf(verdict.offer));
    const moreCharged = remainder(costOf(held), chargeOf(applicant, verdict.held));
    const moreBytes = bytesOf(applicant, held) - bytesOf(applicant, verdict.held);
    verdict.blockedBy =
      (wants.size === 0 ? [...budget.keys()][0] : undefined) ??
      shortOf(unoffered, moreOffered) ??
      shortOf(remainder(budget, sum([charged, used])), moreCharged) ??
      (budget.size > 0 && moreBytes > 0 && bytes + moreBytes > LEDGER_BYTES ? NAMESPACES : undefined);
    if (verdict.blockedBy) continue;
    Object.assign(verdict, { offer: wants, held, isDisplaced: false });
    unoffered = remainder(unoffered, moreOffered);
    charged = sum([charged, moreCharged]);
    bytes += moreBytes;
  }

  for (const { applicant, verdict } of seats) {
    const [before, now] = [applicant.share.offer, verdict.offer];
    if (before && now ? !areEqual(before, now) : before !== now) verdict.serial++;
  }
  return { verdicts: seats.map(({ verdict }) => verdict), charged };
}

/** Lower limits stop no pod, so what still runs above the offer stays charged. */
function stillHeld({ share: { offer, held = NOTHING }, excess = NOTHING }: Applicant): Resources | undefined {
  const kept = withoutZeros(capped(remainder(held, offer ?? NOTHING), excess));
  return kept.size > 0 ? sum([offer ?? NOTHING, kept]) : offer;
}

/** The present offer, less whatever the applicant no longer wants. */
function withoutGrowth({ share: { offer }, wants }: Applicant, budget: Resources): Resources | undefined {
  const isUnlimited = offer?.size === 0;
  if (!offer || wants === "nothing" || (isUnlimited && budget.size > 0)) return undefined;
  if (wants === "same" || wants.size === 0) return offer;
  const kept = [...wants].map(([name, amount]) => {
    const had = amountOf(offer, name);
    return [name, had.compare(amount) < 0 ? had : amount] as const;
  });
  return new Map(kept);
}

export function costOf(resources: Resources | undefined): Resources {
  return resources ? sum([resources, ONE_NAMESPACE]) : NOTHING;
}

/** A share at its longest, which is while a smaller offer waits to be acknowledged. */
function bytesOf({ name }: Applicant, held: Resources | undefined): number {
  return held ? 110 + 2 * name.length + 2 * JSON.stringify(toAmounts(held)).length : 0;
}

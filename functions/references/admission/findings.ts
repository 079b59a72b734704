import { messageOf, type AdmissionContext } from "watchbill";
import type { Action } from "../kinds.ts";
import { inReadingOrder } from "../text.ts";

/** Collects what concurrent checks find, to report it in a fixed order. */
export class Findings {
  readonly #texts = { Deny: new Set<string>(), Warn: new Set<string>(), Retry: new Set<string>() };

  add(action: Action, rule: string, text: string): void {
    if (action !== "Allow") this.#texts[action].add(`${text} (rule ${rule})`);
  }

  /** Something could not be read. Where that could have led to a denial, the requester must try again. */
  addFailure(atWorst: Action, rule: string, subject: string, error: unknown): void {
    this.#texts[atWorst === "Deny" ? "Retry" : "Warn"].add(
      `cannot check ${subject} (rule ${rule}): ${messageOf(error)}`,
    );
  }

  get isEmpty(): boolean {
    return Object.values(this.#texts).every(({ size }) => size === 0);
  }

  report(ctx: AdmissionContext): void {
    const { Deny, Warn, Retry } = this.#texts;
    for (const text of [...Warn].sort(inReadingOrder)) ctx.warn(text);
    for (const text of [...Deny].sort(inReadingOrder)) ctx.deny(text);
    if (Retry.size > 0 && Deny.size === 0) throw new Error([...Retry].sort(inReadingOrder).join("; "));
  }
}

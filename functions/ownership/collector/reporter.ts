import { LRUCache } from "lru-cache";
import { hashOf, type KubeObject, type ObjectContext } from "watchbill";

const MOST_REMEMBERED = 50_000;
const MOST_PER_OBJECT = 5;

export interface Report {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

/**
 * Reports on an object when there is something new to say. Events expire, so `ctx.event` alone would write them again
 * on later sweeps. Losing this memory costs one repetition.
 */
export class Reporter {
  readonly #said = new LRUCache<string, string>({ max: MOST_REMEMBERED });

  async report(ctx: ObjectContext, { metadata: { uid } }: KubeObject, reports: Report[]): Promise<void> {
    if (reports.length === 0) return void this.#said.delete(uid);
    const digest = hashOf(reports);
    if (this.#said.get(uid) === digest) return;
    for (const { type, reason, message } of reports.slice(0, MOST_PER_OBJECT)) {
      ctx.log[type === "Warning" ? "warn" : "info"](message, { reason });
      await ctx.event(type, reason, message);
    }
    this.#said.set(uid, digest);
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { defineKind, formatKind, messageOf, type Inquiries, type Kind } from "watchbill";
import type { KindName } from "../kinds.ts";

const TRUST_GOOD_NEWS_MS = 60_000;
const TRUST_BAD_NEWS_MS = 1500;
/** An aggregated server that hangs must not hold up the rules that do not name it. */
const FOR_ENFORCING = { checksRights: true, patienceMs: 3000 };

/** Why a part of a rule cannot be enforced. */
export interface Problem {
  reason: "InvalidRule" | "NotInterceptable" | "UnknownKind" | "MissingRights" | "DiscoveryFailed";
  message: string;
}

/** What a rule wants to do with a kind. */
export interface Need {
  kind: KindName;
  verbs: readonly string[];
  /** Whether another version of the kind will do. */
  anyVersion?: boolean;
}

export interface Served {
  kind: Kind;
  namespaced: boolean;
  /** Why discovery did not answer. The kind is then as the rule names it, and `namespaced` is a guess. */
  failure?: string;
}

export type Finding = { served: Served; problem?: undefined } | { served?: undefined; problem: Problem };

export type Surveyed = Inquiries & { namespaces?: readonly string[] };

/** Finds out whether the cluster meets needs, and remembers that for a while. */
export class Survey {
  readonly #findings = new LRUCache<string, { finding: Promise<Finding>; until: number }>({ max: 5000 });

  /** Without `checksRights`, a kind only has to be served. */
  constructor(private readonly options: { checksRights: boolean; patienceMs: number } = FOR_ENFORCING) {}

  examine(ctx: Surveyed, need: Need): Promise<Finding> {
    const id = JSON.stringify(need);
    const known = this.#findings.get(id);
    if (known && performance.now() < known.until) return known.finding;

    const entry = { finding: this.#askPatiently(ctx, need, known?.finding), until: Infinity };
    void entry.finding.then(({ served }) => {
      entry.until = performance.now() + (served ? TRUST_GOOD_NEWS_MS : TRUST_BAD_NEWS_MS);
    });
    this.#findings.set(id, entry);
    return entry.finding;
  }

  /** A question that gets no answer is no reason to stop enforcing, so the last finding stands. */
  async #askPatiently(ctx: Surveyed, need: Need, last: Promise<Finding> | undefined): Promise<Finding> {
    const asking = this.#ask(ctx, need).catch(messageOf);
    const answer = await Promise.race([asking, sleep(this.options.patienceMs, "no answer in time", { ref: false })]);
    if (typeof answer !== "string") return answer;
    return last ?? lacking("DiscoveryFailed", `cannot find out about ${formatKind(need.kind)}: ${answer}`);
  }

  async #ask(ctx: Surveyed, { kind: named, verbs, anyVersion }: Need): Promise<Finding> {
    const found = (await ctx.discover(named)) ?? (anyVersion ? await ctx.discover(named, { anyVersion }) : undefined);
    if (!found) return lacking("UnknownKind", `the API server does not serve ${formatKind(named)}`);
    if (found.unwatchable && verbs.includes("watch")) {
      return lacking("UnknownKind", `${formatKind(named)} cannot be watched`);
    }
    const kind = defineKind(found);
    const namespaces = (found.namespaced && ctx.namespaces) || [undefined];
    const refused: string[] = [];
    for (const verb of this.options.checksRights ? verbs : []) {
      const answers = await Promise.all(namespaces.map((namespace) => ctx.may(verb, kind, { namespace })));
      if (answers.includes(false)) refused.push(verb);
    }
    return refused.length > 0
      ? lacking("MissingRights", `Watchbill may not ${refused.join(", ")} ${found.plural} (${found.apiVersion})`)
      : { served: { kind, namespaced: found.namespaced } };
  }
}

function lacking(reason: Problem["reason"], message: string): Finding {
  return { problem: { reason, message } };
}

import { isDeepStrictEqual } from "node:util";
import { ifServed, type ReadContext } from "watchbill";
import { ReferenceRule, type RuleSpec } from "../kinds.ts";
import { builtInRules } from "../sets/index.ts";
import type { Settings } from "../settings.ts";
import { compileRule, type CompiledRule } from "./compile.ts";
import type { Finding, Need, Survey } from "./survey.ts";

interface Shelved {
  rule: CompiledRule;
  /** What it was compiled against. */
  findings: [Need, Finding][];
}

/** Without the CRD there can be no rule. */
export async function storedRules(ctx: ReadContext): Promise<ReferenceRule[]> {
  return (await ifServed(ctx.list(ReferenceRule))) ?? [];
}

/** The rules in force. Each is compiled once, and again only when it or what it needs from the cluster changes. */
export class Library {
  #shelf = new Map<string, Shelved>();

  constructor(private readonly survey: Survey) {}

  /** Those of the chosen rule sets, then the stored ones. A rule that has not changed is the same value. */
  async compile(ctx: ReadContext<Settings>, stored: readonly ReferenceRule[] = []): Promise<CompiledRule[]> {
    const sources = [
      ...Object.entries(builtInRules(ctx.settings)).map(([name, spec]) => ({ version: name, name, spec })),
      ...stored
        .map(({ metadata: { name, uid, generation }, spec }) => ({ version: `${uid} ${generation}`, name, spec }))
        .sort((a, b) => (a.name < b.name ? -1 : 1)),
    ];
    const shelved = sources.map(async ({ version, name, spec }) => {
      const known = this.#shelf.get(version);
      const isCurrent = known && (await this.#stillHolds(ctx, known));
      return [version, isCurrent ? known : await this.#shelve(ctx, name, spec)] as const;
    });
    this.#shelf = new Map(await Promise.all(shelved));
    return [...this.#shelf.values()].map(({ rule }) => rule);
  }

  async #stillHolds(ctx: ReadContext, { findings }: Shelved): Promise<boolean> {
    const now = await Promise.all(findings.map(([need]) => this.survey.examine(ctx, need)));
    return findings.every(([, finding], position) => isDeepStrictEqual(finding, now[position]));
  }

  async #shelve(ctx: ReadContext, name: string, spec: RuleSpec): Promise<Shelved> {
    const findings: Shelved["findings"] = [];
    const rule = await compileRule(name, spec, async (need) => {
      const finding = await this.survey.examine(ctx, need);
      findings.push([need, finding]);
      return finding;
    });
    return { rule, findings };
  }
}

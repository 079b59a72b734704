import pLimit from "p-limit";
import { formatKind, type AdmissionContext, type AdmissionRequest, type Key } from "watchbill";
import type { Action } from "../kinds.ts";
import { askingOnce, CALLS_AT_ONCE, discoverNamespaced, isPossible, lookUp, MOST_REFERENCES } from "../look-up.ts";
import { onWrite, type Check } from "../rules/check.ts";
import { isLeftToController, isSelected, referencesOf, type Reference } from "../rules/extract.ts";
import { isInScope, isInSelectedNamespace } from "../rules/namespaces.ts";
import type { Served } from "../rules/survey.ts";
import type { Settings } from "../settings.ts";
import { brief, describe } from "../text.ts";
import { Findings } from "./findings.ts";

/** Judges a CREATE or UPDATE by the references that it adds. */
export async function checkWrite(
  checks: readonly Check[],
  request: AdmissionRequest,
  ctx: AdmissionContext<Settings>,
): Promise<void> {
  // Nothing may keep a finalizer from being removed.
  if (request.previous && request.object.metadata.deletionTimestamp) return;
  const write = new Write(request, ctx);
  await Promise.all(checks.map((check) => write.check(check)));
  write.findings.report(ctx);
}

/** All references are followed at once, so the wait for the cache is paid once. */
class Write {
  readonly findings = new Findings();
  readonly #limit = pLimit(CALLS_AT_ONCE);
  readonly #once = askingOnce<boolean>();
  readonly #kindOnce = askingOnce<Served | undefined>();

  constructor(
    private readonly request: AdmissionRequest,
    private readonly ctx: AdmissionContext<Settings>,
  ) {}

  async check(check: Check): Promise<void> {
    const references = addedReferences(check, this.request);
    if (references.length === 0) return;
    const atWorst = references.some((reference) => worstOf(reference) === "Deny") ? "Deny" : "Warn";
    try {
      if (!(await isInSelectedNamespace(this.ctx, check, this.request.object.metadata))) return;
    } catch (error) {
      return this.findings.addFailure(atWorst, check.rule, "the namespace", error);
    }
    if (references.length > MOST_REFERENCES) {
      const text = `${references.length} new references are too many to check; add at most ${MOST_REFERENCES} at a time`;
      return this.findings.add(atWorst, check.rule, text);
    }
    await Promise.all(
      references.map((reference) =>
        this.#follow(check, reference).catch((error: unknown) =>
          this.findings.addFailure(worstOf(reference), check.rule, reference.field, error),
        ),
      ),
    );
  }

  async #follow({ rule, enforcesDryRuns }: Check, reference: Reference): Promise<void> {
    const { entry, field, kind, key, target, optional } = reference;
    const { ctx, findings } = this;
    const ifMissing = optional ? "Allow" : entry.ifMissing;
    // A dry run does not store what comes earlier in its batch.
    const lenient = this.request.dryRun && !enforcesDryRuns;
    const missing = (action: Action, text: string): void =>
      findings.add(lenient && action === "Deny" ? "Warn" : action, rule, `${field}: ${text}`);

    const served =
      reference.served ??
      (await this.#kindOnce(formatKind(kind), () => this.#limit(() => discoverNamespaced(ctx, kind))));
    if (!served) return missing(worstOf(reference), `${brief(formatKind(kind))} is not a known, namespaced kind`);
    if (served.failure) throw new Error(served.failure);
    if (!isPossible(served, key)) {
      return missing(ifMissing, `${describe(kind.kind, key)} not found, since that is no valid name and namespace`);
    }
    if (entry.ifUnreadable !== "Check") {
      const may = (id: string, where: Partial<Key>): Promise<boolean> =>
        this.#once(`may ${id}`, () => this.#limit(() => ctx.requesterMay("get", served.kind, where)));
      // Where the review only guards the look-up, one for the whole namespace serves all names, and is remembered.
      const { namespace } = key;
      const mayGetAll =
        entry.ifUnreadable === "Skip" && (await may(`all ${formatKind(kind)} ${namespace}`, { namespace }));
      if (!mayGetAll && !(await may(target, key))) {
        if (entry.ifUnreadable === "Skip") return;
        return findings.add("Deny", rule, `${field}: you may not get ${describe(kind.kind, key)}`);
      }
    }
    if (ifMissing === "Allow" || !isInScope(ctx, key)) return;
    const read = (live: boolean): Promise<boolean> => this.#limit(() => ctx.exists(served.kind, key, { live }));
    // No cache is kept for kinds that the referrer chooses.
    const exists = (): Promise<boolean> => (entry.targets ? lookUp(read, ctx.settings.missingTargetWait) : read(true));
    if (!(await this.#once(`exists ${target}`, exists))) missing(ifMissing, `${describe(kind.kind, key)} not found`);
  }
}

/** Those that could lead to a finding, and that the previous version did not already have. */
function addedReferences(check: Check, { object, previous }: AdmissionRequest): Reference[] {
  if (!isSelected(check, object) || isLeftToController(check, object)) return [];
  return check.entries.flatMap((entry) => {
    const now = referencesOf([entry], object).filter((reference) => worstOf(reference) !== "Allow");
    if (now.length === 0 || !previous || !isSelected(check, previous)) return now;
    const wasOptional = new Map(referencesOf([entry], previous).map(({ target, optional }) => [target, optional]));
    return now.filter(({ target, optional }) => !wasOptional.has(target) || (wasOptional.get(target) && !optional));
  });
}

function worstOf({ entry, optional }: Reference): Action {
  return optional && entry.ifUnreadable !== "Deny" ? "Allow" : onWrite(entry);
}

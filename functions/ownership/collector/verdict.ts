import { formatKey, type Context, type KubeObject, type OwnerEntry } from "watchbill";
import { entriesOf, isOptedIn } from "../entries.ts";
import { groupKind } from "../group-kind.ts";
import type { Rule, Settings } from "../settings.ts";
import { fateOf, type Fate } from "./fate.ts";
import type { Report } from "./reporter.ts";

const READ_AGAIN_MS = 60_000;
/** The annotation is untrusted, and has room for thousands of entries that would each cost a read. */
const MOST_OWNERS = 100;

export interface Verdict {
  /** Every owner is gone, native ones included. */
  orphaned: boolean;
  /** The entries to take out of the annotation. */
  dead: OwnerEntry[];
  reports: Report[];
  /** When the verdict may change without any event. */
  reviewAt: number;
}

interface Finding {
  entry: OwnerEntry;
  fate: Fate;
}

/** Judges a dependent by live reads of its owners. It writes nothing. */
export async function judge(ctx: Context<Settings>, rule: Rule, dependent: KubeObject): Promise<Verdict> {
  const entries = entriesOf(rule, dependent);
  const references = dependent.metadata.ownerReferences ?? [];
  if (!entries) return keep("MalformedOwners", `the annotation ${rule.annotation} is not a list of owners`);
  if (!entries.some((entry) => isOptedIn(rule, entry))) return keep();
  if (entries.length + references.length > MOST_OWNERS) {
    return keep("TooManyOwners", `it has more than ${MOST_OWNERS} owners`);
  }

  const listed = await findAll(entries, async (entry) => {
    const fate = await fateOf(ctx, dependent, entry, "in the annotation");
    // Such an owner may be in another cluster, and would look absent here.
    return fate.is === "alive" || isOptedIn(rule, entry) ? fate : { is: "unknown", why: "its kind is not opted in" };
  });
  const gone = listed.filter(({ fate }) => fate.is === "gone").map(({ entry }) => entry);
  const native = gone.length > 0 ? await findAll(references, (entry) => fateOf(ctx, dependent, entry, "natively")) : [];
  const all = [...listed, ...native];
  return {
    orphaned: all.every(({ fate }) => fate.is === "gone"),
    dead: gone.filter((entry) => !native.some(({ fate }) => mayCopyBack(rule, fate, entry))),
    reports: all.flatMap(reportsOn),
    reviewAt: Math.min(...all.map(({ fate }) => reviewTime(fate))),
  };
}

export function describeOwner(entry: OwnerEntry): string {
  return `${groupKind(entry)} ${formatKey(entry)}`;
}

function keep(reason?: string, why?: string): Verdict {
  const reports: Report[] = reason ? [{ type: "Warning", reason, message: `Kept, since ${why}` }] : [];
  return { orphaned: false, dead: [], reports, reviewAt: Infinity };
}

function findAll(entries: OwnerEntry[], find: (entry: OwnerEntry) => Promise<Fate>): Promise<Finding[]> {
  return Promise.all(entries.map(async (entry) => ({ entry, fate: await find(entry) })));
}

/** A Deployment, for one, puts its annotations back on its ReplicaSets, so removing the entry would never end. */
function mayCopyBack(rule: Rule, nativeOwner: Fate, entry: OwnerEntry): boolean {
  if (nativeOwner.is !== "alive") return nativeOwner.is !== "gone";
  return entriesOf(rule, nativeOwner.owner)?.some(({ uid }) => uid === entry.uid) ?? false;
}

function reportsOn({ entry, fate }: Finding): Report[] {
  const owner = describeOwner(entry);
  if (fate.is === "unknown") {
    return [{ type: "Warning", reason: "OwnerUnknown", message: `Kept, since ${owner} may exist: ${fate.why}` }];
  }
  if (fate.is !== "replaced") return [];
  const message = `${owner} has another UID now, and counts as gone from ${new Date(fate.until).toISOString()}`;
  return [{ type: "Warning", reason: "OwnerReplaced", message }];
}

function reviewTime(fate: Fate): number {
  if (fate.is === "replaced") return fate.until;
  return fate.is === "unknown" && fate.mayPass ? Date.now() + READ_AGAIN_MS : Infinity;
}

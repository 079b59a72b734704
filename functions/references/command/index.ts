import { command, formatKey, type CommandContext, type Key, type Report } from "watchbill";
import { familyOf, ReferenceRule, type KindName } from "../kinds.ts";
import { crossesNamespaces, type Check } from "../rules/check.ts";
import { isSelected, referencesOf, standingReferences, targetId } from "../rules/extract.ts";
import { Library, storedRules } from "../rules/library.ts";
import { Survey } from "../rules/survey.ts";
import { isBuiltIn } from "../sets/index.ts";
import { RULE_SETS, ruleSets, settings } from "../settings.ts";
import { brief, describe, inReadingOrder } from "../text.ts";
import { Inventory, linkOf, type Link } from "./inventory.ts";

/** Lists the references that dangle, or those that lead to one object. */
export default command({
  // Looking harms nothing, so every set applies unless the project has chosen.
  settings: settings.extend({ ruleSets: ruleSets.default([...RULE_SETS]) }),

  async run({ args: [named], namespace }, ctx) {
    const target = named === undefined ? undefined : await parseTarget(ctx, named, namespace);
    const inventory = new Inventory(ctx);
    const library = new Library(new Survey({ checksRights: false, patienceMs: 30_000 }));
    const rules = await library.compile(ctx, await storedRules(ctx).catch(inventory.noting(ReferenceRule)));
    for (const { name, problems } of rules) {
      for (const { reason, message } of problems) {
        if (reason === "DiscoveryFailed") inventory.errors.add(`rule ${name}: ${message}`);
        else if (!isBuiltIn(name)) ctx.log.warn(`rule ${name}: ${message}`);
      }
    }
    const checks = rules.flatMap((rule) => rule.checks);
    const links = target ? await usersOf(inventory, checks, target) : await dangling(inventory, checks, namespace);
    return {
      ...tabulate(links, target ? ["OPTIONAL", ({ optional }) => String(optional)] : ["MISSING", missingIn]),
      ifEmpty: target ? `No rule finds a user of ${describe(target.kind, target)}.` : "No dangling references found.",
      errors: [...inventory.errors].sort(),
    };
  },
});

async function parseTarget(ctx: CommandContext, text: string, namespace: string | undefined): Promise<KindName & Key> {
  const [, kindName, name] = /^([^/]+)\/([^/]+)$/.exec(text) ?? [];
  if (!kindName || !name) throw new Error(`expected KIND/NAME, such as secret/db, not "${text}"`);
  const { apiVersion, kind, namespaced } = await ctx.kindNamed(kindName);
  return { apiVersion, kind, name, namespace: namespaced ? (namespace ?? ctx.defaultNamespace) : undefined };
}

async function dangling(inventory: Inventory, checks: Check[], namespace: string | undefined): Promise<Link[]> {
  // Referrers come first, or one made meanwhile would seem to miss a target made just before it.
  const referrers = await Promise.all(checks.map((check) => inventory.referrers(check, namespace)));
  const links: Link[] = [];
  for (const [position, check] of checks.entries()) {
    for (const object of referrers[position] ?? []) {
      // Kubernetes binds roles to the accounts of all its controllers, also of those that are off.
      if (object.metadata.labels?.["kubernetes.io/bootstrapping"] === "rbac-defaults") continue;
      for (const reference of standingReferences(check, object)) {
        if (await inventory.isMissing(reference, !!namespace)) links.push(linkOf(check, object, reference));
      }
    }
  }
  return links;
}

/** All that name the target, whether or not they would hold up its deletion. */
async function usersOf(inventory: Inventory, checks: Check[], target: KindName & Key): Promise<Link[]> {
  const id = targetId(target, target);
  const found = checks.map(async (check) => {
    const entries = check.entries.filter(
      ({ targets }) => targets?.some(({ kind }) => familyOf(kind) === familyOf(target)) ?? !!target.namespace,
    );
    if (entries.length === 0) return [];
    const referrers = await inventory.referrers(check, entries.some(crossesNamespaces) ? undefined : target.namespace);
    return referrers
      .filter((object) => isSelected(check, object))
      .flatMap((object) =>
        referencesOf(entries, object)
          .filter((reference) => reference.target === id)
          .map((reference) => linkOf(check, object, reference)),
      );
  });
  return (await Promise.all(found)).flat();
}

function missingIn({ from, to }: Link): string {
  return brief(`${to.kind} ${to.namespace === from.namespace ? to.name : formatKey(to)}`);
}

function tabulate(links: Link[], [heading, cell]: [string, (link: Link) => string]): Pick<Report, "data" | "tables"> {
  const rowOf = (link: Link): string[] => {
    const { from, field, rule } = link;
    return [from.namespace ?? "", `${from.kind}/${from.name}`, field, cell(link), rule];
  };
  const data = links.toSorted((a, b) => inReadingOrder(rowOf(a).join(" "), rowOf(b).join(" ")));
  return { data, tables: [{ headings: ["NAMESPACE", "REFERRER", "FIELD", heading, "RULE"], rows: data.map(rowOf) }] };
}

import pLimit from "p-limit";
import { command, isApiError, ResourceQuota, type CommandContext } from "watchbill";
import { costOf } from "./budget/divide.ts";
import { CORE_QUOTA } from "./budget/ledger.ts";
import { SubNamespace, Tenant, type Amounts } from "./kinds.ts";
import { amountOf, fromAmounts, sum, toAmounts, type Resources } from "./resources.ts";
import { modeOf } from "./subnamespace/spec.ts";

const LISTS_AT_ONCE = 16;

interface Branch {
  /** Null for a SubNamespace that has no child. */
  namespace: string | null;
  subNamespace?: string;
  type: "tenant" | "workspace" | "subtenant";
  state?: string;
  budget?: Amounts;
  granted?: Amounts;
  used?: Amounts;
  blockedBy?: string;
  children: Branch[];
}

/** Shows a tenant's namespaces. It needs no right beyond those of the tenant's owner. */
export default command({
  async run({ args: [name = ""] }, ctx) {
    const tenant = await ctx.get(Tenant, { name });
    if (!tenant) throw new Error(`there is no Tenant "${name}"`);
    const errors: string[] = [];
    const children = await walker(ctx, errors)(name, false);
    const quota = await ctx.get(ResourceQuota, { namespace: name, name: CORE_QUOTA });

    // Owners may not read the TenantResourceQuota, but the budget is what is left plus what has been given away.
    const hard = fromAmounts(quota?.spec?.hard);
    const given = sum(children.flatMap(({ namespace, budget }) => (namespace ? [costOf(fromAmounts(budget))] : [])));
    const granted = new Map([...hard.keys()].map((resource) => [resource, amountOf(given, resource)]));
    const used = sum([quota?.status, ...children].map((one) => fromAmounts(one?.used)));
    const root: Branch = {
      namespace: name,
      type: "tenant",
      state: tenant.status?.state,
      budget: unlessEmpty(sum([hard, granted])),
      granted: unlessEmpty(granted),
      used: unlessEmpty(used),
      children,
    };
    const headings = ["NAMESPACE", "TYPE", "STATE", "BUDGET", "GRANTED", "USED"];
    return { data: root, tables: [{ headings, rows: rowsOf(root, "", "") }], errors };
  },
});

function walker(ctx: CommandContext, errors: string[]): (namespace: string, mayBeClosed: boolean) => Promise<Branch[]> {
  const limit = pLimit(LISTS_AT_ONCE);
  return async function walk(namespace, mayBeClosed): Promise<Branch[]> {
    const subs = await limit(() => ctx.list(SubNamespace, { namespace })).catch((error: unknown) => {
      if (!isApiError(error, 403)) throw error;
      if (!mayBeClosed) errors.push(`you may not list the SubNamespaces in ${namespace}`);
      return [];
    });
    const branches = subs.map(async (sub): Promise<Branch> => {
      const { child = null, state, usage, grant } = sub.status ?? {};
      const { budget, granted, used } = usage ?? {};
      const type = modeOf(sub);
      const children = child ? await walk(child, type === "subtenant") : [];
      const { blockedBy } = grant ?? {};
      return {
        namespace: child,
        subNamespace: sub.metadata.name,
        type,
        state,
        budget,
        granted,
        used,
        blockedBy,
        children,
      };
    });
    return Promise.all(branches);
  };
}

function unlessEmpty(resources: Resources): Amounts | undefined {
  return resources.size > 0 ? toAmounts(resources) : undefined;
}

function rowsOf(branch: Branch, stem: string, indent: string): string[][] {
  const { namespace, subNamespace, type, state = "", blockedBy, budget, granted, used, children } = branch;
  const list = (amounts: Amounts | undefined, otherwise: string): string =>
    amounts
      ? Object.entries(amounts)
          .map((pair) => pair.join("="))
          .sort()
          .join()
      : otherwise;
  const row = [
    stem + (namespace ?? `(${subNamespace})`),
    type,
    blockedBy ? `${state} (${blockedBy})` : state,
    list(budget, namespace ? "unlimited" : "-"),
    list(granted, "-"),
    list(used, "-"),
  ];
  const below = children.flatMap((child, at) =>
    at === children.length - 1
      ? rowsOf(child, `${indent}└─ `, `${indent}   `)
      : rowsOf(child, `${indent}├─ `, `${indent}│  `),
  );
  return [row, ...below];
}

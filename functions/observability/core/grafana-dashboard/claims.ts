import { byAge, defineIndex, hashOf, type Context } from "watchbill";
import { GrafanaDashboard, type Placement } from "../grafana/kinds.ts";

type Claim = "uid" | "title" | "home";

/** What only one dashboard of a Grafana can have. Saving a second with the same uid, or title in a folder, replaces the first. */
function claimOf({ grafana, uid, folderName, title }: Placement, claim: Claim): string {
  const value = { uid, title: [folderName.toLowerCase(), title.toLowerCase()], home: "" }[claim];
  return hashOf([grafana, claim, value]);
}

function claimsOf({ spec, status }: GrafanaDashboard): string[] {
  const claims: Claim[] = spec.useAsHomeDashboard ? ["uid", "title", "home"] : ["uid", "title"];
  return (status?.placements ?? []).flatMap((placement) => claims.map((claim) => claimOf(placement, claim)));
}

export const dashboardsByClaim = defineIndex(GrafanaDashboard, "claim", claimsOf);

/** The other dashboard that has this claim, if any. Where two have it, the older one counts. */
export async function rivalFor(
  ctx: Context,
  dashboard: GrafanaDashboard,
  placement: Placement,
  claim: Claim,
): Promise<GrafanaDashboard | undefined> {
  const [holder] = (await ctx.lookup(dashboardsByClaim, claimOf(placement, claim))).sort(byAge);
  return holder && holder.metadata.uid !== dashboard.metadata.uid ? holder : undefined;
}

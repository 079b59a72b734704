import { CATALOGUE } from "../../project/own-package.ts";
import { readProject, type Project } from "../../project/project.ts";
import { KindTable } from "./kind-table.ts";

/** The kinds that a project's rights can be derived for. */
export async function kindTableOf(project: Project, crds: readonly object[]): Promise<KindTable> {
  // The catalogue knows the kinds of other projects that packs work with.
  const ofPacks = project.packs.length > 0 ? (await readProject(CATALOGUE)).provider?.kinds : [];
  return new KindTable(crds, [...(project.provider?.kinds ?? []), ...(ofPacks ?? [])]);
}

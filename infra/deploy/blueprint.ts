import { loadService } from "../project/load.ts";
import { readManifests } from "../project/manifests.ts";
import { projectError } from "../project/mistakes.ts";
import { readProject } from "../project/project.ts";
import type { Provider } from "../project/provider-schema.ts";
import { ProjectError } from "../project/service.ts";
import { PLATFORM } from "./manifests/objects.ts";
import type { Blueprint } from "./manifests/service.ts";
import { membersOf } from "./members.ts";
import { kindTableOf } from "./rights/project-kinds.ts";

export interface BlueprintFlags {
  config: string;
  provider?: Provider["name"];
  image?: string;
}

/** Loads a project and derives its rights. It asks no cluster. */
export async function readBlueprint(flags: BlueprintFlags): Promise<Blueprint> {
  const project = await readProject(flags.config);
  const { provider: name = project.provider?.name, image = project.provider?.image } = flags;
  if (!name) throw new ProjectError("no provider is chosen; set provider.name in serverless.yml, or pass --provider");
  if (!image) throw new ProjectError("no image is named; set provider.image in serverless.yml, or pass --image");
  if (project.name === PLATFORM) {
    throw projectError([project.source.mistakeAt(["service"], "the platform has this name; expected another")]);
  }
  const service = await loadService(project);
  const crds = (await readManifests(project, service)).map(({ object }) => object);
  const kinds = await kindTableOf(project, crds);
  const members = membersOf(project, service, kinds);
  const settings = { ...project.provider, name, image };
  return { service: project.name, namespaces: project.namespaces, settings, members, crds, kinds };
}

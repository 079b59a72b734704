import { installCrds } from "../crds/install.ts";
import { readProject } from "../project/project.ts";

export interface InstallFlags {
  config: string;
  dropFields?: boolean;
}

export async function install({ config, dropFields }: InstallFlags): Promise<void> {
  const names = await installCrds(await readProject(config), process.env.KUBECONFIG, undefined, { dropFields });
  for (const name of names) console.log(`customresourcedefinition.apiextensions.k8s.io/${name} applied`);
  if (names.length === 0)
    console.error('No CRDs found. Use defineCrd, or put them in a "crds" folder beside serverless.yml or a handler.');
}

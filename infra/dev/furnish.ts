import { messageOf } from "../../shared/index.ts";
import { declaredCrds, needsConversion } from "../crds/declared.ts";
import { installCrds } from "../crds/install.ts";
import { manifestOf } from "../crds/manifest.ts";
import { Cluster } from "../deploy/cluster/cluster.ts";
import { object } from "../deploy/manifests/objects.ts";
import { membersOf } from "../deploy/members.ts";
import { kindTableOf } from "../deploy/rights/project-kinds.ts";
import { pause } from "../loops/waiting.ts";
import { digest } from "../nats/subjects.ts";
import type { Project } from "../project/project.ts";
import { functionsOf, type LoadedFunction, type Service } from "../project/service.ts";
import { configurationName } from "../webhook/configuration.ts";
import { identitiesOf } from "./identities.ts";
import type { DelegatingApi } from "./impersonation.ts";
import type { Installed, LoadOrder } from "./orders.ts";
import { alignRoles } from "./roles.ts";

const MOST_ATTEMPTS = 5;

/** Puts what a loaded service needs into the local cluster, its CRDs and its rights, and has `api` act with those. */
export async function furnish(
  { api, kubeconfig, project, service }: { api: DelegatingApi; kubeconfig: string; project: Project; service: Service },
  { manifests, installed, rolesInUse }: LoadOrder,
): Promise<Installed> {
  const declared = declaredCrds(service).map(({ source }) => source);
  const ofCode = declared.map((source) => manifestOf(source, service.name));
  const definitions = [...manifests, ...ofCode].map((manifest) => manifest.object);
  const kinds = await kindTableOf(project, definitions);
  const identities = identitiesOf(service.name, membersOf(project, service, kinds));
  const crdDigest = digest(JSON.stringify([manifests, ofCode]));
  const roles = identities.map(({ role }) => role);
  const versionOf = (functions: readonly LoadedFunction<unknown>[]): string =>
    digest(JSON.stringify(functions.map(({ name, version }) => [name, version])));
  // The webhook also runs converters, which any function may have brought.
  const versions = {
    admission: versionOf(declared.some(needsConversion) ? functionsOf(service) : service.admission),
    work: versionOf([...service.functions, ...service.sinks]),
  };
  const cluster = new Cluster(api);
  api.delegate(identities, { project, kinds });

  return despiteAdmission(cluster, service, async () => {
    const isInstalled = installed?.crdDigest === crdDigest;
    const crds = isInstalled ? installed.crds : await installCrds(project, kubeconfig, service, { dropFields: true });
    if (installed?.roles.join() !== roles.join()) await alignRoles(cluster, identities, rolesInUse);
    return { crds, crdDigest, roles, versions };
  });
}

/**
 * The last version's admission functions, be they wrong or dead, must not keep out the version that cures them.
 * Whichever replica runs next registers its webhooks again.
 */
async function despiteAdmission<T>(cluster: Cluster, { name }: Service, write: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await write();
    } catch (error) {
      if (attempt === MOST_ATTEMPTS || !messageOf(error).includes(`.${name}.watchbill.dev"`)) throw error;
    }
    for (const kind of ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] as const)
      await cluster.delete(object(kind, { name: configurationName(name) }));
    await pause(50 * attempt);
  }
}

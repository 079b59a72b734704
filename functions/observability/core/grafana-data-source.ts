import {
  applySecret,
  byNamespace,
  changed,
  ConfigMap,
  hashOf,
  reconciler,
  Secret,
  watch,
  type Context,
  type Key,
  type KubeObject,
} from "watchbill";
import { namespaceOf } from "../children.ts";
import { settings } from "../settings.ts";
import { DATA_SOURCES, Grafana, GrafanaDataSource, isServing, LAST_CONFIG, phaseAndMessage } from "./grafana/kinds.ts";
import { provision, type Provisioning } from "./grafana/provisioning.ts";

const grafanasByNamespace = byNamespace(Grafana);
const namespaceKey = (object: KubeObject): Key[] => [{ namespace: namespaceOf(object), name: DATA_SOURCES }];
const ifProvisioning = (object: KubeObject): Key[] =>
  object.metadata.name === DATA_SOURCES ? namespaceKey(object) : [];

/** Turns all GrafanaDataSources of a namespace into its Grafana's files. The namespace is the key, so they have one writer. */
export default reconciler({
  settings,
  watches: [
    watch(GrafanaDataSource, { map: namespaceKey }),
    watch(Grafana, { map: namespaceKey, when: changed(isServing) }),
    watch(ConfigMap, { map: ifProvisioning }),
    watch(Secret, { map: ifProvisioning }),
  ],
  writes: [GrafanaDataSource, ConfigMap, Secret],
  indexes: [grafanasByNamespace],
  // Where owner references are policed, making a Grafana the files' controller needs this.
  permissions: [{ apiGroups: ["grafana.opni.io"], resources: ["grafanas/finalizers"], verbs: ["update"] }],

  async reconcile({ namespace = "" }, ctx) {
    const owner = (await ctx.lookup(grafanasByNamespace, namespace)).find(isServing);
    // Live, for their credentials.
    const resources = await ctx.list(GrafanaDataSource, { namespace, live: true });
    const provisioning = provision(resources.filter(({ metadata }) => !metadata.deletionTimestamp));
    const publish = async (failure?: string): Promise<void> => {
      for (const resource of resources) {
        const status = phaseAndMessage({ message: failure ?? provisioning.refusals.get(resource) });
        const observedGeneration = resource.metadata.generation;
        const stored = resource.status;
        if (stored?.message === status.message && stored?.observedGeneration === observedGeneration) continue;
        await ctx.patchStatus(GrafanaDataSource, resource, { ...status, observedGeneration });
      }
    };
    if (!owner) return publish(`there is no Grafana in namespace ${namespace}`);
    await applyFiles(ctx, owner, provisioning).catch(async (error: Error) => {
      await publish(error.message);
      throw error;
    });
    await publish();
  },
});

async function applyFiles(ctx: Context, owner: Grafana, { plain, secret }: Provisioning): Promise<void> {
  const secretHash = await applySecret(ctx, { name: DATA_SOURCES }, secret, { owner });
  const annotations = { [LAST_CONFIG]: hashOf(Object.keys(secret).length > 0 ? [plain, secretHash] : plain) };
  await ctx.apply(ConfigMap, { metadata: { name: DATA_SOURCES, annotations }, data: plain }, { owner });
}

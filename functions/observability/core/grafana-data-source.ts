import {
  applySecret,
  byAge,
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
import { toYaml } from "../yaml.ts";
import {
  DATA_SOURCE_SECRETS,
  DATA_SOURCES,
  Grafana,
  GrafanaDataSource,
  isServing,
  JSON_DATA_SECRETS,
  LAST_CONFIG,
  phaseAndMessage,
  type DataSource,
} from "./grafana/kinds.ts";

/** A ConfigMap or Secret holds 1 MiB. */
const MOST_BYTES = 1_000_000;
const LONGEST_KEY = 253;

const grafanasByNamespace = byNamespace(Grafana);
const namespaceKey = (object: KubeObject): Key[] => [{ namespace: namespaceOf(object), name: DATA_SOURCES }];
const ifProvisioning = (object: KubeObject): Key[] =>
  object.metadata.name === DATA_SOURCES ? namespaceKey(object) : [];

interface Provisioning {
  plain: Record<string, string>;
  secret: Record<string, string>;
  /** Why a resource was left out. */
  refusals: Map<GrafanaDataSource, string>;
}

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

/** Whatever would stop Grafana from starting, or the files from being stored, costs only the newer resource. */
function provision(resources: GrafanaDataSource[]): Provisioning {
  const provisioning: Provisioning = { plain: {}, secret: {}, refusals: new Map() };
  const defaults = new Map<number, string>();
  let bytes = 0;
  for (const resource of resources.toSorted(byAge)) {
    const { name } = resource.metadata;
    const key = `${namespaceOf(resource)}_${name}.yaml`;
    const datasources = resource.spec.datasources.map(withCustomData);
    const file = toYaml({ apiVersion: 1, datasources });
    const organisations = datasources.filter(({ isDefault }) => isDefault).map(({ orgId }) => orgId || 1);
    const taken = organisations.find((id, at) => defaults.has(id) || organisations.indexOf(id) !== at);
    if (taken !== undefined) {
      const holder = defaults.get(taken) ?? name;
      provisioning.refusals.set(resource, `organisation ${taken} already has a default data source, in ${holder}`);
    } else if (key.length > LONGEST_KEY) {
      provisioning.refusals.set(resource, `its file's name would be longer than ${LONGEST_KEY} characters`);
    } else if (bytes + key.length + Buffer.byteLength(file) > MOST_BYTES) {
      provisioning.refusals.set(resource, `the namespace's data sources would be larger than ${MOST_BYTES} bytes`);
    } else {
      bytes += key.length + Buffer.byteLength(file);
      for (const id of organisations) defaults.set(id, name);
      provisioning[datasources.some(hasCredentials) ? "secret" : "plain"][key] = file;
    }
  }
  return provisioning;
}

function withCustomData({ customJsonData, customSecureJsonData, ...source }: DataSource): DataSource {
  const jsonData = (customJsonData as DataSource["jsonData"]) ?? source.jsonData;
  return { ...source, jsonData, secureJsonData: customSecureJsonData ?? source.secureJsonData };
}

function hasCredentials(source: DataSource): boolean {
  return DATA_SOURCE_SECRETS.some((key) => source[key]) || JSON_DATA_SECRETS.some((key) => source.jsonData?.[key]);
}

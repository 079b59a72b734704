import { byAge, isMapping } from "watchbill";
import { namespaceOf } from "../../children.ts";
import { toYaml } from "../../yaml.ts";
import { DATA_SOURCE_SECRETS, JSON_DATA_SECRETS, type DataSource, type GrafanaDataSource } from "./kinds.ts";

/** A ConfigMap or Secret holds 1 MiB. */
const MOST_BYTES = 1_000_000;
const LONGEST_KEY = 253;
/** A file of one of the Grafana's `secrets`. Neither name may be `..`. */
const MOUNTED_SECRET = /^\$__file\{\/etc\/grafana-secrets(\/\.?[\w-][\w.-]*){2}\}$/;

export interface Provisioning {
  plain: Record<string, string>;
  secret: Record<string, string>;
  /** Why a resource was left out. */
  refusals: Map<GrafanaDataSource, string>;
}

/** Whatever would stop Grafana from starting, or the files from being stored, costs only the newer resource. */
export function provision(resources: GrafanaDataSource[]): Provisioning {
  const provisioning: Provisioning = { plain: {}, secret: {}, refusals: new Map() };
  const holders = new Map<string, string>();
  let bytes = 0;
  for (const resource of resources.toSorted(byAge)) {
    const { name } = resource.metadata;
    const key = `${namespaceOf(resource)}_${name}.yaml`;
    const datasources = resource.spec.datasources.map(withCustomData);
    const file = toYaml({ apiVersion: 1, datasources: asText(datasources) });
    const claims = datasources.flatMap(claimsOf);
    const taken = claims.find((claim, at) => holders.has(claim) || claims.indexOf(claim) !== at);
    if (taken) {
      provisioning.refusals.set(resource, `${taken}, in ${holders.get(taken) ?? name}`);
    } else if (key.length > LONGEST_KEY) {
      provisioning.refusals.set(resource, `its file's name would be longer than ${LONGEST_KEY} characters`);
    } else if (bytes + key.length + Buffer.byteLength(file) > MOST_BYTES) {
      provisioning.refusals.set(resource, `the namespace's data sources would be larger than ${MOST_BYTES} bytes`);
    } else {
      bytes += key.length + Buffer.byteLength(file);
      for (const claim of claims) holders.set(claim, name);
      provisioning[datasources.some(hasCredentials) ? "secret" : "plain"][key] = file;
    }
  }
  return provisioning;
}

/** What only one data source of an organisation can have, in the words of a refusal. */
function claimsOf({ orgId, isDefault, name, uid }: DataSource): string[] {
  const claims = [isDefault && "a default data source", `a data source named "${name}"`, uid && `the uid "${uid}"`];
  return claims.filter(Boolean).map((claim) => `organisation ${orgId || 1} already has ${claim}`);
}

/** Grafana expands `$NAME` and `$__file{…}` in every value, which would hand its own credentials to any author. */
function asText(value: unknown): unknown {
  if (typeof value === "string") return MOUNTED_SECRET.test(value) ? value : value.replaceAll("$", () => "$$");
  if (Array.isArray(value)) return value.map(asText);
  if (!isMapping(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, asText(field)]));
}

function withCustomData({ customJsonData, customSecureJsonData, ...source }: DataSource): DataSource {
  const jsonData = (customJsonData as DataSource["jsonData"]) ?? source.jsonData;
  return { ...source, jsonData, secureJsonData: customSecureJsonData ?? source.secureJsonData };
}

function hasCredentials(source: DataSource): boolean {
  return (
    /[@?]/.test(source.url ?? "") ||
    DATA_SOURCE_SECRETS.some((key) => source[key]) ||
    JSON_DATA_SECRETS.some((key) => source.jsonData?.[key])
  );
}

import {
  basicAuth,
  ConfigMap,
  formatKey,
  jsonApi,
  readSecret,
  unredacted,
  WaitingError,
  type Context,
  type EnvVar,
  type JsonApi,
} from "watchbill";
import { namespaceOf } from "../../children.ts";
import { allowedOnly, serviceApi } from "../../outside.ts";
import type { Settings } from "../../settings.ts";
import { ADMIN, Grafana, portOf, schemeOf } from "../grafana/kinds.ts";

/** A dashboard's own limit, and room for what Grafana adds. */
const MOST_BYTES = 8 * 1024 * 1024;

/** A Grafana's API, as its admin. Throws WaitingError while no pod is ready. */
export async function connect(ctx: Context<Settings>, grafana: Grafana): Promise<JsonApi> {
  const { metadata, spec, status } = grafana;
  if (!status?.readyReplicas || !status.previousServiceName)
    throw new WaitingError(`waiting for Grafana ${formatKey(metadata)}`);
  const { client, ingress } = spec;
  const { [ADMIN.user]: user = "admin", [ADMIN.password]: password } = await adminVariables(ctx, grafana);
  if (!password) throw new Error(`Grafana ${formatKey(metadata)} has no ${ADMIN.password}`);
  const options = {
    headers: basicAuth(user, password),
    timeoutMs: (client?.timeout || 5) * 1000,
    maxBytes: MOST_BYTES,
  };
  if (ingress?.enabled && ingress.hostname && !client?.preferService) {
    return jsonApi(`https://${ingress.hostname}`, { ...options, ...allowedOnly(ctx) });
  }
  const service = { name: status.previousServiceName, namespace: namespaceOf(grafana), port: portOf(grafana) };
  return serviceApi(ctx, { ...service, scheme: schemeOf(grafana), domain: "svc.cluster.local" }, options);
}

/** As the container sees them: `env` wins over `envFrom`. */
async function adminVariables(ctx: Context, grafana: Grafana): Promise<Record<string, string>> {
  const namespace = namespaceOf(grafana);
  const { skipCreateAdminAccount, envFrom = [], env = [] } = grafana.spec.deployment ?? {};
  const sources = skipCreateAdminAccount ? envFrom : [{ secretRef: { name: ADMIN.secret } }];
  const variables: Record<string, string> = {};
  for (const { secretRef, configMapRef, prefix = "" } of sources) {
    const key = { namespace, name: secretRef?.name ?? configMapRef?.name ?? "" };
    const values = secretRef ? await readSecret(ctx, key) : (await ctx.get(ConfigMap, key))?.data;
    for (const [name, value] of Object.entries(values ?? {})) variables[prefix + name] = value;
  }
  const isAdmin = ({ name }: EnvVar): boolean => name === ADMIN.user || name === ADMIN.password;
  if (!env.some(isAdmin)) return variables;
  for (const variable of (await unredacted(ctx, Grafana, grafana)).spec.deployment?.env?.filter(isAdmin) ?? []) {
    variables[variable.name] = (await valueOf(ctx, namespace, variable)) ?? "";
  }
  return variables;
}

async function valueOf(ctx: Context, namespace: string, { value, valueFrom }: EnvVar): Promise<string | undefined> {
  const { secretKeyRef, configMapKeyRef } = valueFrom ?? {};
  const { name = "", key } = secretKeyRef ?? configMapKeyRef ?? {};
  if (!key) return value?.replaceAll("$$", "$");
  const source = { namespace, name };
  return (secretKeyRef ? await readSecret(ctx, source) : (await ctx.get(ConfigMap, source))?.data)?.[key];
}

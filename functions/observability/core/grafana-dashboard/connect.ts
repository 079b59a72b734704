import {
  basicAuth,
  ConfigMap,
  formatKey,
  jsonApi,
  readSecret,
  WaitingError,
  type Context,
  type JsonApi,
} from "watchbill";
import { namespaceOf } from "../../children.ts";
import { allowedOnly, serviceApi } from "../../outside.ts";
import type { Settings } from "../../settings.ts";
import { ADMIN, portOf, schemeOf, type Grafana } from "../grafana/kinds.ts";

/** A dashboard's own limit, and room for what Grafana adds. */
const MOST_BYTES = 8 * 1024 * 1024;

/** A Grafana's API, as its admin. Throws WaitingError while the server is not ready. */
export async function connect(ctx: Context<Settings>, grafana: Grafana): Promise<JsonApi> {
  const { metadata, spec, status } = grafana;
  if (status?.phase !== "reconciling") throw new WaitingError(`waiting for Grafana ${formatKey(metadata)}`);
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
  const service = { name: status.previousServiceName ?? "", namespace: namespaceOf(grafana), port: portOf(grafana) };
  return serviceApi(ctx, { ...service, scheme: schemeOf(grafana), domain: "svc.cluster.local" }, options);
}

async function adminVariables(ctx: Context, grafana: Grafana): Promise<Record<string, string>> {
  const namespace = namespaceOf(grafana);
  const { skipCreateAdminAccount, envFrom = [] } = grafana.spec.deployment ?? {};
  const sources = skipCreateAdminAccount ? envFrom : [{ secretRef: { name: ADMIN.secret } }];
  const variables: Record<string, string> = {};
  for (const { secretRef, configMapRef, prefix = "" } of sources) {
    const key = { namespace, name: secretRef?.name ?? configMapRef?.name ?? "" };
    const values = secretRef ? await readSecret(ctx, key) : (await ctx.get(ConfigMap, key))?.data;
    for (const [name, value] of Object.entries(values ?? {})) variables[prefix + name] = value;
  }
  return variables;
}

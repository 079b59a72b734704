import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { formatKey, isApiError, type Key } from "../../../shared/index.ts";
import { yamlOf } from "../../cli/yaml-text.ts";
import type { ApiClient } from "../../kube/client.ts";
import { putSecret, readSecret } from "../../kube/secrets.ts";
import { pause } from "../../loops/waiting.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import { OWNER_LABEL, ownerLabels } from "../manifests/objects.ts";
import { issuerValues, rootValues, serverValues, userValues, type Values } from "./nats-keys.ts";
import { CALL_KEY, credentialsSecret, KUBECONFIG_KEY, NATS_SECRETS, type Order } from "./order.ts";

const PATIENCE_MS = 120_000;
const CHANGED_ANNOTATION = "watchbill.dev/keys-changed";

/** Its paths are relative: the files of a ServiceAccount's token Secret lie beside it. */
const KUBECONFIG = yamlOf({
  "current-context": "cluster",
  contexts: [{ name: "cluster", context: { cluster: "cluster", user: "function" } }],
  clusters: [
    { name: "cluster", cluster: { server: "https://kubernetes.default.svc", "certificate-authority": "ca.crt" } },
  ],
  users: [{ name: "function", user: { tokenFile: "token" } }],
});

/**
 * Makes the Secrets of an order that are missing, and renews those that are due. Each write names the version that it
 * replaces, so any number may run at once, and one that is cut short is finished by the next.
 */
export async function provision(api: ApiClient, order: Order, report: (line: string) => void): Promise<void> {
  const labels = ownerLabels(order.owner);
  const inPlatform = (name: string): Key => ({ namespace: PLATFORM_NAMESPACE, name });

  async function keep(key: Key, revise: (stored: Values) => Values | Promise<Values>): Promise<Values> {
    const stored = await readSecret(api, key);
    const values = await revise(stored?.values ?? {});
    if (stored && stored.object.metadata.labels?.[OWNER_LABEL] !== order.owner) {
      // Someone else's is used as it is. With our label it would later be deleted.
      const unfit = Object.keys(values).filter((name) => values[name] !== stored.values[name]);
      if (unfit.length === 0) return values;
      throw new Error(
        `the Secret ${formatKey(key)} is not Watchbill's, and has no usable ${unfit.join(", ")}; mend or delete it`,
      );
    }
    if (isDeepStrictEqual(values, stored?.values)) return values;
    const encoded = Object.entries(values).map(([name, text]) => [name, Buffer.from(text).toString("base64")] as const);
    try {
      await putSecret(api, key, { metadata: { labels }, data: Object.fromEntries(encoded) }, stored?.object);
    } catch (error) {
      if (isApiError(error, 409)) return keep(key, revise);
      throw error;
    }
    report(`Secret ${formatKey(key)} ${stored ? "renewed" : "created"}`);
    return values;
  }

  async function awaitValue(key: Key, name: string): Promise<Values> {
    for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await pause(250)) {
      const values = (await readSecret(api, key))?.values;
      if (values?.[name]) return values;
    }
    throw new Error(`the Secret ${formatKey(key)} has no ${name} yet`);
  }

  const { natsHosts } = order;
  if (natsHosts) {
    const root = await keep(inPlatform(NATS_SECRETS.root), rootValues);
    const issuer = await keep(inPlatform(NATS_SECRETS.issuer), (stored) => issuerValues(stored, root));
    const { changed } = await keep(inPlatform(NATS_SECRETS.server), (stored) =>
      serverValues(stored, root, issuer, natsHosts),
    );
    if (changed) await restartNats(api, changed);
  }
  for (const { namespace, name, copy } of order.callKeys) {
    const key = await keep({ namespace, name }, (stored) => ({
      [CALL_KEY]: stored[CALL_KEY] || `whsec_${randomBytes(32).toString("base64")}`,
    }));
    if (!copy) continue;
    await keep({ namespace: copy.namespace, name }, () =>
      copy.kubeconfig ? { ...key, [KUBECONFIG_KEY]: KUBECONFIG } : key,
    );
  }
  for (const { serviceAccount, ...key } of order.tokens) {
    const metadata = { labels, annotations: { "kubernetes.io/service-account.name": serviceAccount } };
    const body = { metadata, type: "kubernetes.io/service-account-token" };
    if (!(await readSecret(api, key))) await putSecret(api, key, body, undefined);
    await awaitValue(key, "token");
  }
  if (order.natsUsers.length === 0) return;
  const issuer = await awaitValue(inPlatform(NATS_SECRETS.issuer), "signer.seed");
  for (const user of order.natsUsers) {
    await keep({ namespace: user.namespace, name: credentialsSecret(user) }, (stored) =>
      userValues(stored, issuer, user),
    );
  }
}

/** NATS reads its certificate and accounts when it starts. The same mark a second time changes nothing. */
async function restartNats(api: ApiClient, changed: string): Promise<void> {
  await api
    .text({
      method: "PATCH",
      path: `/apis/apps/v1/namespaces/${PLATFORM_NAMESPACE}/statefulsets/nats`,
      query: { fieldManager: "watchbill-provision" },
      contentType: "application/merge-patch+json",
      body: JSON.stringify({ spec: { template: { metadata: { annotations: { [CHANGED_ANNOTATION]: changed } } } } }),
    })
    .catch((error: unknown) => {
      if (!isApiError(error, 404)) throw error;
    });
}

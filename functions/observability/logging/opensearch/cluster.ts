import { checkServerIdentity } from "node:tls";
import {
  changed,
  defineKind,
  formatKey,
  ifServed,
  readSecret,
  WaitingError,
  watch,
  type Context,
  type FetchOptions,
  type JsonApi,
  type KubeObject,
  type ObjectOf,
  type Watch,
} from "watchbill";
import { namespaceOf } from "../../children.ts";
import { serviceApi, type ServiceAddress } from "../../outside.ts";
import type { Settings } from "../../settings.ts";

/** The OpenSearch operator's own blocks, as far as the pack looks into them. */
export interface OperatorBlocks {
  nodePools?: object[];
  dashboards?: { enable?: boolean; opensearchCredentialsSecret?: { name: string } };
  security?: {
    config?: Partial<Record<"securityConfigSecret" | "adminCredentialsSecret", { name: string }>>;
    tls?: Partial<Record<"transport" | "http", { caSecret?: { name: string } }>>;
  };
}

/** Free-form settings, which hold such things as an OpenID client's secret. */
export function secretsBelow(path: string): string[] {
  return [`${path}.*.additionalConfig.*`, `${path}.*.env.*.value`].flatMap((inBlock) => [
    inBlock,
    inBlock.replace(".*.", ".nodePools.*."),
  ]);
}

export type OpenSearchCluster = ObjectOf<typeof OpenSearchCluster>;
export const OpenSearchCluster = defineKind<{
  spec: OperatorBlocks & { general?: { serviceName?: string } & Record<string, unknown> };
  status?: { phase?: string };
}>({ apiVersion: "opensearch.opster.io/v1", kind: "OpenSearchCluster", secret: secretsBelow("spec") });

export interface Reference {
  name: string;
  namespace?: string;
}

export type Address = Required<Reference>;

/** A reference without a namespace means that of the object which holds it. */
export function resolved({ name, namespace }: Reference, holder: KubeObject): Address {
  return { name, namespace: namespace || namespaceOf(holder) };
}

export function isSame(one: Address, other: Address): boolean {
  return formatKey(one) === formatKey(other);
}

/** The entry for `watches`. It is optional, so that a resource can be deleted after the operator has been removed. */
export function watchOpenSearch<T extends KubeObject>(referenceOf: (object: T) => Reference): Watch<KubeObject, T> {
  return watch(OpenSearchCluster, {
    optional: true,
    when: changed(({ metadata, status }) => [metadata.generation, status?.phase].join()),
    references: (object: T) => [resolved(referenceOf(object), object)],
  });
}

export interface OpenSearch {
  cluster: OpenSearchCluster;
  api: JsonApi;
  serviceName: string;
  authorities: string[];
}

/** Throws WaitingError until the cluster is running. */
export async function connect(ctx: Context<Settings>, address: Address): Promise<OpenSearch> {
  const cluster = await ifServed(ctx.get(OpenSearchCluster, address));
  if (cluster?.status?.phase !== "RUNNING") throw new WaitingError("waiting for opensearch");
  return clientOf(ctx, cluster);
}

/** For clean-up, whatever the phase. Undefined if the cluster is gone, and with it all that there was to remove. */
export async function connectUnlessGone(ctx: Context<Settings>, address: Address): Promise<OpenSearch | undefined> {
  const cluster = await ifServed(ctx.get(OpenSearchCluster, address, { live: true }));
  return cluster && clientOf(ctx, cluster);
}

/** The operator's certificates carry the cluster's name in full, and the Service's only without its namespace. */
export function alsoKnownAs(name: string): FetchOptions["tls"] {
  return { checkServerIdentity: (host, cert) => checkServerIdentity(name, cert) && checkServerIdentity(host, cert) };
}

/** The Service that the OpenSearch operator makes for a cluster's API. */
export function addressOf(cluster: OpenSearchCluster): ServiceAddress {
  const name = cluster.spec.general?.serviceName || cluster.metadata.name;
  return { scheme: "https", name, namespace: namespaceOf(cluster), port: 9200 };
}

async function clientOf(ctx: Context<Settings>, cluster: OpenSearchCluster): Promise<OpenSearch> {
  const [name, namespace] = [cluster.metadata.name, namespaceOf(cluster)];
  const [admin, http] = await Promise.all(
    ["admin", "http"].map((use) => readSecret(ctx, { namespace, name: `opensearch-${name}-${use}` })),
  );
  const [cert, key] = [admin?.["tls.crt"], admin?.["tls.key"]];
  const authorities = [http?.["ca.crt"], http?.["tls.crt"]].filter((pem): pem is string => !!pem);
  // Not a WaitingError: these Secrets are not watched, so the run must be retried.
  if (!cert || !key || authorities.length === 0) {
    throw new Error(`the Secrets opensearch-${name}-admin and opensearch-${name}-http must hold certificates`);
  }
  const address = addressOf(cluster);
  const tls = { cert, key, ca: authorities, ...alsoKnownAs(`${name}.${namespace}.svc`) };
  const api = serviceApi(ctx, address, { tls });
  return { cluster, api, serviceName: address.name, authorities };
}

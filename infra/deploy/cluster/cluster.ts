import { isApiError, KindUnavailableError, messageOf, type Key, type KubeObject } from "../../../shared/index.ts";
import type { ApiClient } from "../../kube/client.ts";
import { Inquirer } from "../../kube/inquiries.ts";
import { openApi } from "../../kube/open.ts";
import { asMetadata, getObject, listPages, objectPath } from "../../kube/resources.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import { describe, OWNER_LABEL, RENDERED_TYPES, typeOf, type Rendered } from "../manifests/objects.ts";
import { contentOf, RECORD_LABEL, recordKey, type ServiceRecord } from "../manifests/records.ts";

export type Type = Pick<Rendered, "apiVersion" | "kind">;
export type Named = Type & { metadata: Key };

export const SECRET: Type = { apiVersion: "v1", kind: "Secret" };
export const POD: Type = { apiVersion: "v1", kind: "Pod" };

/** For `catch`: a kind that is not served has no objects. */
export function unlessUnserved(error: unknown): undefined {
  if (error instanceof KindUnavailableError) return undefined;
  throw error;
}

/** The calls that `deploy` and `remove` make. */
export class Cluster {
  readonly inquirer: Inquirer;

  constructor(readonly api: ApiClient) {
    this.inquirer = new Inquirer(api);
  }

  async get<T = object>(named: Named): Promise<(KubeObject & T) | undefined> {
    return (await getObject(this.api, await this.inquirer.resource(named), named.metadata)) as KubeObject & T;
  }

  async list<T = object>(
    type: Type,
    { namespace, labels, metadataOnly }: { namespace?: string; labels?: string; metadataOnly?: boolean },
  ): Promise<(KubeObject & T)[]> {
    const resource = await this.inquirer.resource(type).catch(unlessUnserved);
    if (!resource) return [];
    const accept = metadataOnly ? asMetadata("PartialObjectMetadataList") : undefined;
    const objects: KubeObject[] = [];
    for await (const { items } of listPages(this.api, resource, {
      namespace,
      accept,
      query: { labelSelector: labels },
    })) {
      objects.push(...items);
    }
    return objects as (KubeObject & T)[];
  }

  /** Server-side apply. A field that the API server does not know is an error. */
  async apply(object: Rendered, { dryRun = false } = {}): Promise<KubeObject> {
    return this.api
      .json<KubeObject>({
        method: "PATCH",
        path: objectPath(await this.inquirer.resource(object), object.metadata),
        query: {
          fieldManager: "watchbill",
          force: "true",
          fieldValidation: "Strict",
          dryRun: dryRun ? "All" : undefined,
        },
        contentType: "application/apply-patch+yaml",
        body: JSON.stringify(object),
      })
      .catch((cause: unknown) => {
        throw new Error(`${describe(object)}: ${messageOf(cause)}`, { cause });
      });
  }

  async delete(named: Named): Promise<void> {
    const path = objectPath(await this.inquirer.resource(named), named.metadata);
    await this.api
      .text({ method: "DELETE", path, body: JSON.stringify({ propagationPolicy: "Background" }) })
      .catch((error: unknown) => {
        if (!isApiError(error, 404)) throw error;
      });
  }

  /** Leaves an object in place, and no longer ours. */
  async unlabel(named: Named, labels: string[]): Promise<void> {
    await this.api.text({
      method: "PATCH",
      path: objectPath(await this.inquirer.resource(named), named.metadata),
      contentType: "application/merge-patch+json",
      body: JSON.stringify({ metadata: { labels: Object.fromEntries(labels.map((label) => [label, null])) } }),
    });
  }

  /** In the opposite order to that of applying. */
  async deleteAll(objects: Named[]): Promise<void> {
    for (const object of objects.toReversed()) await this.delete(object);
  }

  /**
   * What has been deployed or provisioned for an owner, in the order of applying. Knative and others copy labels to
   * the objects that they make, which they then own.
   */
  async ownedBy(owner: string): Promise<KubeObject[]> {
    const options = { labels: `${OWNER_LABEL}=${owner}`, metadataOnly: true };
    const lists = await Promise.all([SECRET, ...RENDERED_TYPES].map((type) => this.list(type, options)));
    return lists.flat().filter(({ metadata }) => !metadata.ownerReferences?.length);
  }

  async record<T>(owner: string): Promise<T | undefined> {
    return contentOf<T>(await this.get({ ...typeOf("ConfigMap"), metadata: recordKey(owner) }));
  }

  async services(): Promise<ServiceRecord[]> {
    const options = { namespace: PLATFORM_NAMESPACE, labels: `${RECORD_LABEL}=service` };
    return (await this.list(typeOf("ConfigMap"), options)).flatMap((stored) => contentOf<ServiceRecord>(stored) ?? []);
  }
}

/** The cluster in KUBECONFIG. */
export async function withCluster(use: (cluster: Cluster) => Promise<void>): Promise<void> {
  const api = await openApi(process.env.KUBECONFIG);
  await use(new Cluster(api)).finally(() => api.close());
}

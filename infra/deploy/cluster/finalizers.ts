import { isApiError, type KubeObject } from "../../../shared/index.ts";
import { objectPath, type Resource } from "../../kube/resources.ts";
import { inChunks } from "../../loops/waiting.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import { describe, typeOf } from "../manifests/objects.ts";
import { contentOf, record, type Guard } from "../manifests/records.ts";
import { groupOf } from "../rights/kind-table.ts";
import type { Cluster } from "./cluster.ts";

const MOST_SHOWN = 20;

/**
 * The finalizers of functions that a service no longer has. Nothing will take them off, so they would block the
 * deletion of their objects. They are remembered in the cluster, beyond the service's removal, until none is left.
 */
export class Leftovers {
  private constructor(
    private readonly cluster: Cluster,
    private readonly service: string,
    private guards: Guard[],
  ) {}

  /** `before` and `after` are the service's guards. What another service uses too is still looked after. */
  static async find(cluster: Cluster, service: string, before: Guard[], after: Guard[]): Promise<Leftovers> {
    const stored = contentOf<Guard[]>(await cluster.get({ ...typeOf("ConfigMap"), metadata: keyOf(service) })) ?? [];
    const others = (await cluster.services()).flatMap((other) => (other.service === service ? [] : other.guards));
    const distinct = new Map(
      [...stored, ...before].map((guard) => [JSON.stringify([idOf(guard), guard.namespaces]), guard]),
    );
    const retired = [...distinct.values()].flatMap((guard) => {
      const heirs = [...after, ...others].filter((heir) => idOf(heir) === idOf(guard));
      if (heirs.some(({ namespaces }) => !namespaces || !guard.resource.namespaced)) return [];
      const covered = heirs.flatMap(({ namespaces = [] }) => namespaces);
      return guard.namespaces?.every((namespace) => covered.includes(namespace)) ? [] : { ...guard, except: covered };
    });
    return new Leftovers(cluster, service, retired);
  }

  /** Call it before the service's record changes, so that a deploy which is cut short forgets none. */
  async remember(): Promise<void> {
    const memo = record(keyOf(this.service), "finalizers", this.guards);
    if (this.guards.length === 0) await this.cluster.delete(memo);
    else if (await this.cluster.get({ ...typeOf("Namespace"), metadata: { name: PLATFORM_NAMESPACE } })) {
      await this.cluster.apply(memo);
    }
  }

  /** Lists the objects that still have one, or with `release` takes it off them. True if any is left. */
  async settle(release: boolean, report: (line: string) => void): Promise<boolean> {
    const remaining: Guard[] = [];
    for (const guard of this.guards) {
      const resource = await this.cluster.inquirer
        .inquiries(new AbortController().signal)
        .discover(guard.resource, { anyVersion: true });
      const held = resource ? await this.#held(guard, resource) : [];
      if (!resource || held.length === 0) continue;
      if (release) {
        await inChunks(
          held,
          (object) => this.#release({ ...guard.resource, ...resource }, guard.finalizer, object),
          16,
        );
        report(`released ${guard.finalizer} from ${held.length} of the kind ${resource.kind}`);
        continue;
      }
      remaining.push(guard);
      report(`The function ${guard.function} is gone, and its finalizer ${guard.finalizer} blocks the deletion of:`);
      for (const object of held.slice(0, MOST_SHOWN)) report(`  ${describe(object)}`);
      if (held.length > MOST_SHOWN) report(`  and ${held.length - MOST_SHOWN} more`);
    }
    if (remaining.length > 0) report("Run this again with --release-finalizers to take them off, with no clean-up.");
    this.guards = remaining;
    return remaining.length > 0;
  }

  async #held(
    { finalizer, namespaces, except, resource }: Guard,
    type: Pick<Resource, "apiVersion" | "kind">,
  ): Promise<KubeObject[]> {
    const places = (resource.namespaced && namespaces) || [undefined];
    const lists = await Promise.all(
      places.map((namespace) => this.cluster.list(type, { namespace, metadataOnly: true })),
    );
    return lists
      .flat()
      .filter(
        ({ metadata }) => metadata.finalizers?.includes(finalizer) && !except?.includes(metadata.namespace ?? ""),
      );
  }

  async #release(resource: Resource, finalizer: string, object: KubeObject | undefined): Promise<void> {
    if (!object?.metadata.finalizers?.includes(finalizer)) return;
    const { resourceVersion, finalizers } = object.metadata;
    try {
      await this.cluster.api.text({
        method: "PATCH",
        path: objectPath(resource, object.metadata),
        contentType: "application/merge-patch+json",
        body: JSON.stringify({
          metadata: { resourceVersion, finalizers: finalizers.filter((name) => name !== finalizer) },
        }),
      });
    } catch (error) {
      if (!isApiError(error, 404, 409)) throw error;
      await this.#release(resource, finalizer, await this.cluster.get(object));
    }
  }
}

function keyOf(service: string): { namespace: string; name: string } {
  return { namespace: PLATFORM_NAMESPACE, name: `finalizers-${service}` };
}

function idOf({ finalizer, resource }: Guard): string {
  return `${finalizer} ${groupOf(resource)} ${resource.kind}`;
}

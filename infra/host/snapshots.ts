import { InformerFactory, type Informer, type Kind, type KubeObject, type ObjectSource } from "../../shared/index.ts";
import { aborted } from "../loops/waiting.ts";
import type { Service } from "../project/service.ts";
import { inScope } from "./declarations.ts";

/** Informers for a host without NATS: each request gets a view of its own, which never changes. */
export class Snapshots extends InformerFactory {
  constructor(list: (kind: Kind) => KubeObject[] | Promise<KubeObject[]>, service: Pick<Service, "namespaces">) {
    const source: ObjectSource = {
      async *feed(kind, _, signal) {
        const objects = (await list(kind)).filter(({ metadata }) => inScope(service, metadata.namespace));
        yield [
          { type: "listing" },
          ...objects.map((object) => ({ type: "upsert" as const, object })),
          { type: "listed" },
        ];
        await aborted(signal);
      },
    };
    super(source, { onError: () => {} });
  }

  override informer<T extends KubeObject>(kind: Kind<T>): Informer<T> {
    return super.informer(kind, { shared: false });
  }
}

import { randomBytes } from "node:crypto";
import { metadataOf, Namespace, reconciler, Secret, watch, type Reconciler } from "watchbill";
import type { Settings } from "./settings.ts";

const Namespaces = metadataOf(Namespace);

/** Makes the key behind the seals once its namespace exists. A key that is there is never changed. */
export function sealKey({ sealSecret, sweepSeconds }: Settings): Reconciler {
  const home = { name: sealSecret.namespace };
  return reconciler({
    // With `for`, it would get the right to change every Namespace.
    watches: [watch(Namespaces, { map: ({ metadata }) => (metadata.name === home.name ? [home] : []) })],
    writes: [{ kind: Secret, live: true, only: [sealSecret] }],
    async reconcile(_key, ctx) {
      const namespace = await ctx.get(Namespaces, home);
      if (!namespace || namespace.metadata.deletionTimestamp) return;
      if (!(await ctx.get(Secret, sealSecret))) {
        const data = { key: randomBytes(32).toString("base64") };
        await ctx.apply(Secret, { metadata: sealSecret, immutable: true, data });
      }
      // Cheaper than watching every Secret for the loss of this one.
      return { requeueAfter: sweepSeconds * 1000 };
    },
  });
}

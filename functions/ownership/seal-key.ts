import { randomBytes } from "node:crypto";
import { metadataOf, Namespace, reconciler, Secret, type Reconciler } from "watchbill";
import type { Settings } from "./settings.ts";

/** Makes the key behind the seals once its namespace exists. A key that is there is never changed. */
export function sealKey({ sealSecret, sweepSeconds }: Settings): Reconciler {
  return reconciler({
    for: metadataOf(Namespace),
    selector: `kubernetes.io/metadata.name=${sealSecret.namespace}`,
    writes: [{ kind: Secret, live: true }],
    async reconcile(_namespace, ctx) {
      if (!(await ctx.get(Secret, sealSecret))) {
        const data = { key: randomBytes(32).toString("base64") };
        await ctx.apply(Secret, { metadata: sealSecret, immutable: true, data });
      }
      // Cheaper than watching every Secret for the loss of this one.
      return { requeueAfter: sweepSeconds * 1000 };
    },
  });
}

import { setTimeout } from "node:timers/promises";
import { ConfigMap, reconciler, Secret } from "watchbill";
import { Site } from "./kinds.ts";

/** Slow, and takes three runs, so that whoever does not wait for all of it sees too little. */
export default reconciler({
  for: Site,
  selector: "served",
  owns: [{ kind: ConfigMap, prune: true }, Secret],
  async reconcile({ metadata: { name }, spec: { text = "" }, status }, ctx) {
    if (text === "broken") throw new Error("this site is broken");
    await setTimeout(100);
    await ctx.apply(ConfigMap, { metadata: { name: `${name}-${text}` }, data: { text } });
    await ctx.apply(Secret, { metadata: { name }, stringData: { [text]: "hush" } });
    const step = Math.min((status?.step ?? 0) + 1, 3);
    await ctx.setStatus({ step });
    return { requeueAfter: step < 3 ? 200 : 3_600_000 };
  },
  finalize() {},
});

import { ConfigMap, reconciler, watch } from "watchbill";
import { Extra } from "./kinds.ts";

export default reconciler({
  watches: [watch(Extra, { optional: true, map: ({ metadata: { name } }) => [{ name }] })],
  writes: [ConfigMap],
  async reconcile({ name }, ctx) {
    await ctx.apply(ConfigMap, { metadata: { namespace: "default", name } });
  },
});

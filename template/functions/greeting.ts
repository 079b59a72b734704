import { ConfigMap, reconciler } from "watchbill";
import { Greeting } from "./kinds.ts";

// Runs when a Greeting or its ConfigMap changes. Its RBAC follows from `for` and `owns`.
export default reconciler({
  for: Greeting,
  owns: [ConfigMap],
  async reconcile({ metadata, spec }, ctx) {
    const text = `${spec.salutation}, ${spec.to}!`;
    await ctx.apply(ConfigMap, { metadata: { name: metadata.name }, data: { text } });
    await ctx.setStatus({ text, conditions: [{ type: "Ready", status: "True", reason: "Published" }] });
  },
});

import { ConfigMap, defineKind, reconciler } from "watchbill";

const Widget = defineKind<{ spec: { message: string }; status?: { observedGeneration?: number } }>({
  apiVersion: "bench.example.com/v1",
  kind: "Widget",
});

export default reconciler({
  for: Widget,
  owns: [ConfigMap],
  async reconcile(widget, ctx) {
    await ctx.apply(ConfigMap, { metadata: { name: widget.metadata.name }, data: { message: widget.spec.message } });
    await ctx.setStatus({ observedGeneration: widget.metadata.generation });
  },
});

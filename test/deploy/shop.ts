import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "yaml";

const KINDS = `
  import { ConfigMap, configured, defineKind, mutator, reconciler, sink, validator } from "watchbill";
  const Widget = defineKind({ apiVersion: "bench.example.com/v1", kind: "Widget" });`;

const HANDLERS = {
  "widget.ts": `${KINDS}
    export default reconciler({
      for: Widget,
      owns: [{ kind: ConfigMap, prune: true }],
      async reconcile(widget, ctx) {
        await ctx.apply(ConfigMap, { metadata: { name: widget.metadata.name }, data: { message: widget.spec.message } });
        await ctx.event("Normal", "Copied", "the message was copied");
        await ctx.setStatus({ observedGeneration: widget.metadata.generation });
        return { requeueAfter: 3_600_000 };
      },
      finalize() {},
    });`,
  "check.ts": `${KINDS}
    export default validator({
      for: Widget,
      reads: [ConfigMap],
      async validate({ object }, ctx) {
        const key = { namespace: object.metadata.namespace, name: object.spec.message };
        if ((await ctx.exists(ConfigMap, key)) && (await ctx.requesterMay("get", ConfigMap, key))) ctx.deny("taken");
      },
    });`,
  "gates.ts": `${KINDS}
    import check from "./check.ts";
    const stamp = mutator({ for: Widget, mutate: ({ object }) => void (object.metadata.labels = { stamped: "yes" }) });
    const anything = { "~standard": { version: 1, vendor: "shop", validate: (value) => ({ value }) } };
    export default configured(anything, () => ({ taken: check, stamp }));`,
  "feed.ts": `${KINDS}
    export default sink({ for: ConfigMap, handle: ({ object }, ctx) => ctx.log.info("heard of " + object.metadata.name) });`,
  "label.ts": `${KINDS}
    export default reconciler({
      for: ConfigMap,
      selector: "wants=label",
      reconcile: async (object, ctx) => void (await ctx.patch(ConfigMap, object, { metadata: { labels: { seen: "yes" } } })),
    });`,
};

/** A project's files. `functions` maps names to handlers, or to whole entries. */
export function shop({
  functions = { widget: "widget.ts", check: "check.ts" },
  provider,
  shipsCrd = true,
  ...rest
}: Record<string, any> = {}): Record<string, string> {
  const entries = Object.entries(functions).map(([name, entry]) => [
    name,
    typeof entry === "string" ? { handler: entry } : entry,
  ]);
  const config = {
    service: "shop",
    provider: { name: "kubernetes", image: "example.com/shop:1", ...provider },
    functions: Object.fromEntries(entries),
    ...rest,
  };
  return {
    ...HANDLERS,
    "serverless.yml": stringify(config),
    ...(shipsCrd && {
      "crds/widgets.yaml": readFileSync(join(import.meta.dirname, "../widget/crds/widgets.yaml"), "utf8"),
    }),
  };
}

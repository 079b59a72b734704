import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Project } from "./service.ts";

export const WIDGETS = "widgets";
/** Where the scenarios keep their Widgets. */
export const SHOP = "wb-test-shop";

const DEFINE_WIDGET = 'const Widget = defineKind<any>({ apiVersion: "bench.example.com/v1", kind: "Widget" });';

/** The service that is installed throughout. Each Widget gets a ConfigMap, which tells what release last ran. */
export function widgets(release = "first"): Project {
  const reconciler = `
    import { setTimeout } from "node:timers/promises";
    import { ConfigMap, defineKind, reconciler } from "watchbill";
    ${DEFINE_WIDGET}
    export default reconciler({
      for: Widget,
      owns: [ConfigMap],
      async reconcile({ metadata, spec }, ctx) {
        // Slow enough that a kill finds runs under way.
        await setTimeout(spec.message.startsWith("slow") ? 3000 : 300);
        await ctx.apply(ConfigMap, { metadata: { name: metadata.name }, data: { message: spec.message, release: "${release}" } });
        await ctx.setStatus({ observedGeneration: metadata.generation });
      },
    });`;
  const validator = `
    import { defineKind, validator } from "watchbill";
    ${DEFINE_WIDGET}
    export default validator({
      for: Widget,
      validate({ object }, ctx) {
        if (object.spec.message === "") ctx.deny("the ${release} release wants a message");
      },
    });`;
  return {
    config: {
      service: WIDGETS,
      functions: {
        widget: { handler: "widget.ts", timeout: 10, scale: { min: 0, max: 4, concurrency: 8 } },
        "widget-check": { handler: "widget-check.ts", timeout: 10 },
      },
    },
    files: {
      "widget.ts": reconciler,
      "widget-check.ts": validator,
      "crds/widgets.yaml": readFileSync(join(import.meta.dirname, "../widget/crds/widgets.yaml"), "utf8"),
    },
  };
}

export function widget(name: string, message: string, namespace = SHOP) {
  return { apiVersion: "bench.example.com/v1", kind: "Widget", metadata: { namespace, name }, spec: { message } };
}

import { expect, test } from "vitest";
import { ROUTING_KINDS, Flow, Output } from "../../../functions/observability/logging/fluentd/kinds.ts";
import { LogAdapter } from "../../../functions/observability/logging/log-adapter/kind.ts";
import { Logging } from "../../../functions/observability/logging/logging/kind.ts";
import { DaemonSet, StatefulSet } from "../../../shared/index.ts";
import { hasSamples, poll, sample, type Space } from "../pack.ts";
import { endChecks } from "./scene.ts";
import type { World } from "./world.ts";

export function sampleScenarios({ pack }: World) {
  const operatorSample = (name: string, edit?: (text: string) => string) =>
    sample(`logging-operator/logging_v1alpha2_${name}.yaml`, edit);
  const deploys = (space: Space, name: string) =>
    poll(async () => (await endChecks(pack.kube, space.namespace), space.names(StatefulSet))).toContain(
      `${name}-fluentd`,
    );

  // Several samples have one name, so each gets a name and a namespace of its own.
  test.skipIf(!hasSamples).for(["default", "debug", "psp", "pvc"])("the Logging sample %s deploys", async (which) => {
    const name = `sample-${which}`;
    const space = await pack.space(name);
    const [logging] = await operatorSample(`logging_${which}`, (text) =>
      text.replace(/(?<=: )default(logging)?$/gm, name),
    );
    await space.apply(Logging, logging);
    await deploys(space, name);
    await space.until(DaemonSet, `${name}-fluentbit`);
    expect((await space.reaches(Logging, name)).status?.unsupported ?? []).toHaveLength(which === "psp" ? 2 : 0);
    await space.delete(Logging, name);
  });

  test.skipIf(!hasSamples).for([
    ["logadapter", []],
    ["logAdapter_rke", ["rke-aggregator"]],
    ["logAdapter_k3s_systemd", ["k3s-journald-aggregator"]],
  ] as const)("the LogAdapter sample %s deploys", async ([file, aggregators]) => {
    const name = file.toLowerCase().replaceAll("_", "-");
    const space = await pack.space(name);
    const [adapter] = await sample(`opni/${file}.yaml`, (text) => text.replace(/(?<=: )(lga|opni)$/gm, name));
    await space.apply(LogAdapter, adapter);
    await deploys(space, `opni-${name}`);
    await poll(() => space.names(DaemonSet)).toEqual(
      ["fluentbit", ...aggregators].map((suffix) => `opni-${name}-${suffix}`),
    );
  });

  test.skipIf(!hasSamples)("the custom samples find each other by their loggingRef", async () => {
    const spaces = { custom: await pack.space("custom"), control: await pack.space("control") };
    const files = ["logging_custom", "cluster_output_custom", "output_custom", "flow_custom"];
    for (const document of (await Promise.all(files.map((file) => operatorSample(file)))).flat()) {
      const kind = [Logging, ...ROUTING_KINDS].find(({ kind }) => kind === document.kind);
      if (kind)
        await (document.metadata.namespace === "control" ? spaces.control : spaces.custom).apply<any>(kind, document);
    }
    await deploys(spaces.control, "customlogging");
    // The sample lists a ClusterOutput among its local references.
    await spaces.custom.reaches(Flow, "flow-custom", {
      problems: ["dangling local output reference: output-custom-cluster"],
    });
  });

  test.skipIf(!hasSamples)("the plain flow and output become active", async () => {
    const space = await pack.space("plain");
    const spec = { loggingRef: "plain", controlNamespace: "plain", fluentd: {}, flowConfigCheckDisabled: true };
    await space.create(Logging, "plain", { spec });
    const edit = (text: string) => text.replace("spec:", "spec:\n  loggingRef: plain");
    await space.apply(Output, (await operatorSample("output", edit)).at(-1));
    await space.apply(Flow, (await operatorSample("flow", edit)).at(-1));
    await space.reaches(Flow, "flow-sample", { active: true });
    await space.reaches(Output, "output-sample", { active: true });
  });
}

import { ConfigMap, reconciler, TerminalError, withReport } from "watchbill";
import { stateAndMessage } from "../../status.ts";
import { NULOG, NULOG_IS_TAKEN, parametersMap } from "./hyperparameters.ts";
import { MODEL_LABEL, PretrainedModel } from "./kind.ts";

/** Keeps a model's parameters in a ConfigMap. The OpniCluster that lists the model runs it. */
export default reconciler({
  for: PretrainedModel,
  owns: [ConfigMap],

  reconcile: withReport(stateAndMessage, async ({ metadata: { name }, spec }, ctx, report) => {
    if (name === NULOG) throw new TerminalError(NULOG_IS_TAKEN);
    if (spec.source.http && spec.source.container) report.unsupported("spec.source.container");
    const { metadata } = await ctx.apply(ConfigMap, parametersMap(name, spec.hyperparameters, { [MODEL_LABEL]: name }));
    report.set({ configMap: { name: metadata.name } });
  }),
});

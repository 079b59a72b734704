import {
  ConfigMap,
  DaemonSet,
  fieldsOutside,
  reconciler,
  Secret,
  ServiceAccount,
  unredacted,
  wholeFields,
  withReport,
  type FieldScope,
} from "watchbill";
import { pruned } from "../../children.ts";
import { stateAndConditions } from "../../status.ts";
import { Logging } from "../logging/kind.ts";
import { AGENTS_SCOPE } from "../logging/scope.ts";
import { settings } from "../settings.ts";
import { applyAggregator } from "./aggregators.ts";
import { LogAdapter } from "./kind.ts";
import { nodeLogging, rootLogging } from "./loggings.ts";

const PHASES = { Ready: "Ready", Working: "Processing", Error: "Error" };
/** What has an effect where there is no second Logging. */
const AGGREGATOR_SCOPE: FieldScope = { fluentbit: wholeFields("image", "resources", "nodeSelector", "tolerations") };

/** Sets up the collection of containers' and nodes' logs for one Kubernetes distribution. */
export default reconciler({
  for: LogAdapter,
  settings,
  owns: pruned(Logging, ConfigMap, Secret, ServiceAccount, DaemonSet),

  reconcile: withReport(
    (progress) => ({
      phase: PHASES[progress.state],
      message: progress.message,
      conditions: stateAndConditions(progress).conditions,
    }),
    async (redacted, ctx, report) => {
      const adapter = await unredacted(ctx, LogAdapter, redacted);
      const { provider, rootFluentConfig, fluentConfig } = adapter.spec;
      const second = nodeLogging(adapter);
      const scope = second ? AGENTS_SCOPE : provider === "generic" ? {} : AGGREGATOR_SCOPE;
      report.unsupported(
        ...fieldsOutside(rootFluentConfig, AGENTS_SCOPE, "spec.rootFluentConfig"),
        ...fieldsOutside(fluentConfig, scope, "spec.fluentConfig"),
      );
      for (const desired of [rootLogging(adapter), second ?? []].flat()) {
        const { metadata, status } = await ctx.apply(Logging, desired);
        const isFailing = status?.state === "Error" && status.observedGeneration === metadata.generation;
        if (isFailing) report.failed(`Logging ${metadata.name}: ${status.message}`);
      }
      await applyAggregator(ctx, adapter);
    },
  ),
});

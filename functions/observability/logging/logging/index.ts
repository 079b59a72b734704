import {
  ClusterRole,
  ClusterRoleBinding,
  DaemonSet,
  generationChanged,
  reconciler,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
  TerminalError,
  unredacted,
  watch,
  withReport,
} from "watchbill";
import { pruned } from "../../children.ts";
import { ownedMonitors } from "../../prometheus.ts";
import { stateAndMessage } from "../../status.ts";
import { ROUTING_KINDS } from "../fluentd/kinds.ts";
import { settings } from "../settings.ts";
import { deployed } from "./agent.ts";
import { CheckPod, podsByOwner, secretsByOwner } from "./config-check.ts";
import { applyFluentBit } from "./fluent-bit.ts";
import { applyFluentd, stopChecking } from "./fluentd.ts";
import { Logging } from "./kind.ts";
import { RIGHTS } from "./rights.ts";
import { unsupportedIn } from "./scope.ts";

/** A Secret may change between its first read and the start of its watch. */
const SECOND_LOOK_MS = 1000;

/** Runs Fluent Bit and Fluentd. `logging-routing` wakes it when a flow or an output changes. */
export default reconciler({
  for: Logging,
  settings,
  owns: [
    ...pruned(Secret, Service, ServiceAccount, Role, RoleBinding, ClusterRole, ClusterRoleBinding),
    ...pruned(StatefulSet, DaemonSet).map((owned) => ({ ...owned, when: generationChanged })),
    CheckPod,
    ownedMonitors,
  ],
  watches: [watch(Secret, { references: ({ status }: Logging) => status?.secrets ?? [] })],
  writes: ROUTING_KINDS,
  indexes: [podsByOwner, secretsByOwner],
  // Holding what it grants, it needs neither `bind` nor `escalate`.
  permissions: Object.values(RIGHTS).flat(),

  reconcile: withReport(stateAndMessage, async (redacted, ctx, report) => {
    const logging = await unredacted(ctx, Logging, redacted);
    const { fluentd, fluentbit } = logging.spec;
    report.unsupported(...unsupportedIn(logging.spec));
    if (fluentd?.fluentdPvcSpec) throw new TerminalError("fluentd.fluentdPvcSpec is now fluentd.bufferStorageVolume");
    if (fluentbit?.position_db) throw new TerminalError("fluentbit.position_db is now fluentbit.positiondb");
    if (fluentbit?.parser) throw new TerminalError("fluentbit.parser is now fluentbit.inputTail.Parser");

    if (fluentbit) await report.attempt(() => applyFluentBit(ctx, report, deployed(logging, "fluentbit", fluentbit)));
    if (!fluentd) {
      report.set({ secrets: undefined, routing: undefined });
      return stopChecking(ctx, report, logging);
    }
    const isOwnTarget = fluentbit && !fluentbit.targetHost && !fluentbit.customConfigSecret;
    if (isOwnTarget && !fluentbit.tls?.enabled !== !fluentd.tls?.enabled)
      report.failed("no logs arrive unless tls.enabled is the same for fluentbit and fluentd");
    const hasNewSecrets = await applyFluentd(ctx, report, deployed(logging, "fluentd", fluentd));
    if (hasNewSecrets) return { requeueAfter: SECOND_LOOK_MS };
  }),
});

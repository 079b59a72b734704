import { defineKind, ifServed, type Context, type DesiredOf, type Owned, type RunReport } from "watchbill";

export const ServiceMonitor = defineKind<{ spec: object }>({
  apiVersion: "monitoring.coreos.com/v1",
  kind: "ServiceMonitor",
});

/** The entry for `owns`. Most clusters have no Prometheus operator. */
export const ownedMonitors: Owned = { kind: ServiceMonitor, optional: true, prune: true };

/** Without the CRD, the monitor is skipped, and `status.unsupported` says so. */
export async function applyMonitor(
  ctx: Context,
  report: Pick<RunReport<never>, "unsupported">,
  monitor: DesiredOf<typeof ServiceMonitor>,
): Promise<void> {
  if (!(await ifServed(ctx.apply(ServiceMonitor, monitor)))) report.unsupported("ServiceMonitor (its CRD is missing)");
}

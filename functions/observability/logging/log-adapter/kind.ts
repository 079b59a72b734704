import { defineKind, type ObjectOf, type ReportedStatus } from "watchbill";
import { apiVersion } from "../group.ts";
import { agentSecrets, type Agents } from "../logging/kind.ts";

export type LogAdapter = ObjectOf<typeof LogAdapter>;
export const LogAdapter = defineKind<{
  spec: {
    provider: "aks" | "eks" | "gke" | "k3s" | "rke" | "rke2" | "generic";
    opniCluster?: { name?: string; namespace?: string };
    controlNamespace?: string;
    containerLogDir?: string;
    seLinuxEnabled?: boolean;
    k3s?: { containerEngine?: "systemd" | "openrc"; logPath?: string };
    rke?: { logLevel?: string };
    rke2?: { logPath?: string };
    rootFluentConfig?: Agents;
    fluentConfig?: Agents;
  };
  status?: ReportedStatus & { phase?: string; message?: string; conditions?: string[] };
}>({ apiVersion, kind: "LogAdapter", secret: agentSecrets("spec.*") });

export const LOG_READER = { seLinuxOptions: { type: "rke_logreader_t" } };

export function controlNamespaceOf({ spec }: LogAdapter): string {
  return spec.opniCluster?.namespace || spec.controlNamespace || "opni-system";
}

import type { Metrics } from "../telemetry/metrics.ts";
import { ApiClient } from "./client.ts";
import { loadClusterAccess } from "./kubeconfig.ts";

export async function openApi(kubeconfig: string | undefined, metrics?: Metrics): Promise<ApiClient> {
  return new ApiClient(await loadClusterAccess(kubeconfig), metrics);
}

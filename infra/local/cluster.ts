import { startControlPlane, type ControlPlane } from "./control-plane.ts";
import { startNatsServer, type LocalNats } from "./nats.ts";
import { ensurePrograms, PROGRAM_NAMES } from "./programs.ts";
import { startGroup, type GroupOptions } from "./server-group.ts";

export { startLocalNats, startLocalNatsCluster } from "./nats.ts";
export type { LocalNats, LocalNatsCluster, NatsServer } from "./nats.ts";
export { ServerError, type Server } from "./server.ts";

export interface LocalClusterOptions extends GroupOptions {
  /** Whether kube-controller-manager runs, and with it garbage collection, quotas and workloads. Default: true. */
  controllers?: boolean;
  /** These follow the built-in flags, so that they can override them. */
  apiServerArgs?: string[];
  controllerManagerArgs?: string[];
}

export interface LocalCluster extends ControlPlane, LocalNats {
  /** The path of the program. */
  kubectl: string;
}

/**
 * Runs a Kubernetes control plane and NATS on loopback, installing programs that are lacking, and resolves when they
 * are usable. There is no node, so Pods stay pending. The servers end with this process, however it ends.
 */
export function startLocalCluster(options: LocalClusterOptions): Promise<LocalCluster> {
  const { controllers = true, apiServerArgs = [], controllerManagerArgs = [] } = options;
  return startGroup(options, async (group) => {
    const needed = PROGRAM_NAMES.filter((name) => controllers || name !== "kube-controller-manager");
    const programs = await ensurePrograms(needed, { signal: group.signal });
    const nats = await startNatsServer(group, programs["nats-server"]);
    const controlPlane = await startControlPlane(group, {
      etcdProgram: programs.etcd,
      apiServerProgram: programs["kube-apiserver"],
      controllerManagerProgram: controllers ? programs["kube-controller-manager"] : undefined,
      apiServerArgs,
      controllerManagerArgs,
    });
    return { ...controlPlane, nats, natsUrl: nats.url, kubectl: programs.kubectl };
  });
}

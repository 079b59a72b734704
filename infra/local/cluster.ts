import { startControlPlane, type ControlPlane } from "./control-plane.ts";
import { startNatsServer, type LocalNats } from "./nats.ts";
import { ensureClusterPrograms } from "./programs.ts";
import { startGroup, type GroupOptions } from "./server-group.ts";

export { startLocalNats, startLocalNatsCluster } from "./nats.ts";
export type { LocalNats, LocalNatsCluster, NatsServer } from "./nats.ts";
export { ServerError, type Server } from "./server.ts";

const NO_CONTROLLERS = `kube-controller-manager has no release for this system, so the cluster runs without it:
children outlive their owners, a deleted namespace stays Terminating, and Deployments and Jobs make no Pods.
To have all that, put your own build of it on PATH.
`;

export interface LocalClusterOptions extends GroupOptions {
  /** Whether kube-controller-manager runs, and with it garbage collection, quotas and workloads. Default: if it can be had. */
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
    const programs = await ensureClusterPrograms(controllers, { signal: group.signal });
    if (controllers && !programs["kube-controller-manager"]) process.stderr.write(NO_CONTROLLERS);
    const nats = await startNatsServer(group, programs["nats-server"]);
    const controlPlane = await startControlPlane(group, {
      etcdProgram: programs.etcd,
      apiServerProgram: programs["kube-apiserver"],
      controllerManagerProgram: programs["kube-controller-manager"],
      apiServerArgs,
      controllerManagerArgs,
    });
    return { ...controlPlane, nats, natsUrl: nats.url, kubectl: programs.kubectl };
  });
}

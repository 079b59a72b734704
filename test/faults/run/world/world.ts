import { ensurePrograms } from "../../../../infra/local/programs.ts";
import { startGroup } from "../../../../infra/local/server-group.ts";
import { connectKube } from "../../../support/kube.ts";
import { createFleet } from "./fleet.ts";
import { startKubernetes } from "./kubernetes.ts";
import { startNats } from "./nats.ts";
import type { Site } from "./site.ts";

export type World = Awaited<ReturnType<typeof startWorld>>;
export type Process = World["processes"][number];

export interface WorldOptions {
  /** For the Watchbill processes. */
  env: Record<string, string>;
  onProcessCrash(problem: string): void;
  onServerCrash(problem: string): void;
}

/** Everything that faults happen to. It ends when the site is closed. */
export async function startWorld(site: Site, { env, onProcessCrash, onServerCrash }: WorldOptions) {
  const programs = await ensurePrograms(["nats-server", "etcd", "kube-apiserver"]);
  const options = { directory: site.directory, onCrash: ({ message }: Error) => onServerCrash(message) };
  const { nats, kubernetes, stop } = await startGroup(options, async (group) => ({
    nats: await startNats(site, group, programs["nats-server"]),
    kubernetes: await startKubernetes(site, group, programs.etcd, programs["kube-apiserver"]),
  }));
  site.onClose(async () => {
    await Promise.all([kubernetes.apiServer, kubernetes.etcd, ...nats.nodes].map((server) => server.kill()));
    await stop();
  });
  const servers = { kubeconfig: kubernetes.kubeconfig, natsUrl: nats.nodes.map(({ url }) => url).join(), env };
  const kube = await connectKube(servers.kubeconfig);
  site.onClose(kube.close);
  const turns = new Map<object, Promise<unknown>>();

  return {
    nats,
    kubernetes,
    servers,
    kube,
    ...(await createFleet(site, servers, onProcessCrash)),
    /** Faults that stop or start the same part take turns. */
    alone<T>(part: object, work: () => Promise<T>) {
      const turn = (turns.get(part) ?? Promise.resolve()).then(work);
      turns.set(part, turn);
      return turn;
    },
  };
}

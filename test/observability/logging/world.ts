import { afterAll } from "vitest";
import { OpenSearchCluster } from "../../../functions/observability/logging/opensearch/cluster.ts";
import { MulticlusterRoleBinding } from "../../../functions/observability/logging/multicluster-role-binding/kind.ts";
import { NatsCluster } from "../../../functions/observability/nats.ts";
import { Secret } from "../../../shared/index.ts";
import { usePack } from "../pack.ts";
import type { Engine } from "./fake-engine.ts";
import { setPhase, startFakeOpenSearch, type FakeOpenSearch } from "./fake-opensearch.ts";
import { loggingScene } from "./scene.ts";

export type World = ReturnType<typeof useWorld>;

export const opni = { name: "opni" };

/** The logging part and a fake OpenSearch. The timer never fires, so whatever converges has done so by events. */
export function useWorld() {
  let server: FakeOpenSearch;
  const pack = usePack({
    parts: ["logging"],
    foreign: [...loggingScene.foreign, NatsCluster],
    async settings() {
      server = await startFakeOpenSearch();
      return { serviceAddresses: server.serviceAddresses, recheckSeconds: 3600 };
    },
  });
  afterAll(() => server?.close());

  /** A namespace with an OpenSearchCluster `opni`. */
  async function withCluster(
    namespace: string,
    { phase = "RUNNING", engine }: { phase?: string; engine?: Engine } = {},
  ) {
    const space = await pack.space(namespace);
    const cluster = await server.issue(pack.kube, namespace, engine);
    await space.create(Secret, "login", { stringData: { username: "internalopni", password: "hush-admin" } });
    const security = { config: { adminCredentialsSecret: { name: "login" } } };
    const spec = { general: { serviceName: "opni-svc" }, dashboards: { enable: true }, security };
    await space.create(OpenSearchCluster, "opni", { spec });
    await setPhase(pack.kube, namespace, phase);
    const prepare = () => space.create(MulticlusterRoleBinding, "opni", { spec: { opensearch: opni } });
    return { space, cluster, prepare };
  }

  /** The log of each replica that has been killed. */
  const formerLogs: string[][] = [];
  async function kill() {
    formerLogs.push(pack.replica.lines);
    await pack.replica.kill();
  }
  const log = () => [...formerLogs, pack.replica.lines].flat().join("\n");
  return { pack, withCluster, kill, log, server: () => server };
}

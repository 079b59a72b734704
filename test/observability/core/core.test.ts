import { describe, expect, test } from "vitest";
import { ClusterIssuer } from "../../../functions/observability/cert-manager.ts";
import { Gateway } from "../../../functions/observability/core/gateway/kind.ts";
import { keyOf, Node, Secret } from "../../../shared/index.ts";
import { connectKube } from "../../support/kube.ts";
import { poll } from "../pack.ts";
import { dashboardLifeScenario, dashboardScenarios } from "./dashboards.ts";
import { gatewayScenarios } from "./gateway.ts";
import { grafanaScenarios } from "./grafana.ts";
import { monitoringScenarios } from "./monitoring-cluster.ts";
import { natsClusterScenarios } from "./nats-cluster.ts";
import { toolkitScenarios } from "./toolkit.ts";
import { useWorld } from "./world.ts";

// One control plane serves all the part's scenarios, each in a namespace of its own.
const world = useWorld();
const { pack } = world;

describe("with a restart", () => dashboardLifeScenario(world));
describe.concurrent("NatsCluster", () => natsClusterScenarios(pack));
describe.concurrent("credentials", () => toolkitScenarios(pack));
describe.concurrent("Gateway", () => gatewayScenarios(pack));
describe.concurrent("MonitoringCluster", () => monitoringScenarios(world));
describe.concurrent("Grafana and GrafanaDataSource", () => grafanaScenarios(world));
describe.concurrent("GrafanaDashboard", () => dashboardScenarios(world));

describe("after all that", () => {
  test("no credential has reached NATS or the log", async () => {
    const { hostname } = (await pack.kube.list(Gateway)).find(({ spec }) => spec.hostname)!.spec;
    const contents = (await pack.natsContents()) + pack.replica.lines.join("\n");
    expect(contents).toContain(hostname);
    // Credentials written in a spec begin so.
    const leaks = [...contents.matchAll(/hush-/g)].map(({ index }) => contents.slice(index - 100, index + 25));
    expect(leaks).toEqual([]);
    const encoded = (await pack.kube.list(Secret)).flatMap(({ data = {} }) => Object.values(data));
    const forms = [...new Set(encoded)]
      .filter((value) => value.length >= 12)
      .flatMap((value) => [value, JSON.stringify(Buffer.from(value, "base64").toString()).slice(1, -1)]);
    expect(forms.length).toBeGreaterThan(50);
    expect(forms.filter((form) => contents.includes(form))).toEqual([]);
  });

  test("the derived rights were all that it had", async () => {
    const own = await connectKube(pack.kubeconfig);
    await expect(own.list(Node).finally(own.close)).rejects.toThrow("forbidden");
  });

  test("the root issuer goes with the last Gateway", async () => {
    expect(await pack.kube.list(ClusterIssuer)).toHaveLength(1);
    await Promise.all((await pack.kube.list(Gateway)).map((gateway) => pack.kube.delete(Gateway, keyOf(gateway))));
    await poll(() => pack.kube.list(Gateway)).toEqual([]);
    expect(await pack.kube.list(ClusterIssuer)).toEqual([]);
  });
});

import { expect, test } from "vitest";
import { parse } from "yaml";
import { DataPrepper } from "../../../functions/observability/logging/data-prepper.ts";
import { LogAdapter } from "../../../functions/observability/logging/log-adapter/kind.ts";
import { Logging } from "../../../functions/observability/logging/logging/kind.ts";
import { ConfigMap, DaemonSet, Deployment, Secret, Service, ServiceAccount } from "../../../shared/index.ts";
import { poll } from "../pack.ts";
import { endChecks } from "./scene.ts";
import type { World } from "./world.ts";

export function shippingScenarios({ pack }: World) {
  test("a DataPrepper follows its password, its tracing switch and its cluster", async () => {
    const space = await pack.space("shipper");
    const name = "opni-shipper";
    await space.create(Secret, "login", { stringData: { password: "p: #1" } });
    const opensearch = { endpoint: "https://user:hush-url@logs.example.com" };
    await space.create(DataPrepper, name, {
      spec: {
        version: "2.0.1",
        cluster: "c-1",
        imagePullPolicy: "Never",
        opensearch,
        passwordFrom: { name: "login", key: "password", optional: true },
      },
    });
    await space.reaches(DataPrepper, name, { state: "ready", unsupported: ["spec.passwordFrom.optional"] });
    const pipelines = async () => parse((await space.secret(`${name}-config`))["pipelines.yaml"]!);
    const template = async () => (await space.until(Deployment, name)).spec!.template;
    const ports = async () => (await space.until(Service, name)).spec!.ports!.map(({ port }) => port);
    const first = await template();
    expect(first.spec!.containers).toMatchObject([
      { image: "docker.io/opensearchproject/data-prepper:2.0.1", imagePullPolicy: "Never" },
    ]);
    expect(Object.values(await pipelines())).toMatchObject([
      { sink: [{ opensearch: { hosts: [opensearch.endpoint], password: "p: #1", index: "logs" } }] },
    ]);
    await space.patch(Secret, "login", { stringData: { password: "hush-new" } });
    await poll(
      async () =>
        (await template()).metadata!.annotations!["opni.io/config"] !== first.metadata!.annotations!["opni.io/config"],
    ).toBe(true);

    await space.patch(DataPrepper, name, { spec: { enableTracing: true, cluster: "c-2" } });
    await space.reaches(DataPrepper, name, { state: "ready" });
    expect([Object.keys(await pipelines()).length, await ports()]).toEqual([4, [2021, 21890]]);
    expect((await template()).metadata!.labels).toMatchObject({ "opni.io/cluster-id": "c-2" });
    await space.patch(DataPrepper, name, { spec: { enableTracing: false } });
    await space.reaches(DataPrepper, name, { state: "ready" });
    expect([Object.keys(await pipelines()).length, await ports()]).toEqual([1, [2021]]);
    await space.patch(DataPrepper, name, { spec: { passwordFrom: { key: "absent" } } });
    await space.reaches(DataPrepper, name, { state: "error" });
  });

  test("on k3s, a LogAdapter reads the journal, or with openrc a file", async () => {
    const space = await pack.space("k3s");
    const spec = {
      provider: "k3s",
      k3s: { containerEngine: "systemd" },
      opniCluster: { name: "cluster", namespace: "k3s" },
    };
    await space.create(LogAdapter, "small", { spec });
    await space.reaches(LogAdapter, "small", { phase: "Ready" });
    const config = (await space.until(ConfigMap, "opni-small-k3s")).data!["fluent-bit.conf"];
    expect(config).toContain("Host opni-small-fluentd.k3s.svc\n");
    expect(config).toContain("Systemd_Filter _SYSTEMD_UNIT=k3s.service\n");
    const aggregator = "opni-small-k3s-journald-aggregator";
    await Promise.all([space.until(DaemonSet, aggregator), space.until(ServiceAccount, aggregator)]);
    await poll(async () => (await endChecks(pack.kube, "k3s"), space.names(Service))).toContain("opni-small-fluentd");

    await space.patch(LogAdapter, "small", { spec: { k3s: { containerEngine: "openrc" } } });
    await Promise.all([
      space.gone(DaemonSet, aggregator),
      space.gone(ServiceAccount, aggregator),
      space.gone(ConfigMap, "opni-small-k3s"),
    ]);
    expect((await space.secret("opni-small-k3s-fluentbit"))["fluent-bit.conf"]).toContain("Path /var/log/k3s.log\n");
    await space.until(DaemonSet, "opni-small-k3s-fluentbit");
  });

  test("a provider alone is enough, and can neither change nor have another's block", async () => {
    const space = await pack.space("opni-system");
    await space.create(LogAdapter, "cloud", { spec: { provider: "eks" } });
    await space.until(Logging, "opni-cloud", {
      spec: { controlNamespace: "opni-system", fluentd: { disablePvc: true } },
    });
    const inputTail = { Tag: "eks", Path: "/var/log/messages", Parser: "syslog" };
    await space.until(Logging, "opni-cloud-eks", {
      spec: { controlNamespace: "opni-system", fluentbit: { inputTail } },
    });
    await expect(space.patch(LogAdapter, "cloud", { spec: { provider: "gke" } })).rejects.toThrow(
      "provider is immutable",
    );
    await expect(space.patch(LogAdapter, "cloud", { spec: { rke: {} } })).rejects.toThrow("needs that provider");

    await space.create(LogAdapter, "second", { spec: { provider: "rke2", rke2: {} } });
    await space.until(DaemonSet, "opni-second-rke2-journald-aggregator");
    const config = (await space.until(ConfigMap, "opni-second-rke2")).data!["fluent-bit.conf"]!;
    expect(config.match(/(?<= Path ).*/g)).toEqual([
      "/var/log/journal",
      "/var/lib/rancher/rke2/agent/logs/kubelet.log",
    ]);

    const agent = { tls: { enabled: true, secretName: "tls", sharedKey: "hush-shared" } };
    await space.patch(LogAdapter, "second", { spec: { rootFluentConfig: { fluentd: agent, fluentbit: agent } } });
    await space.gone(ConfigMap, "opni-second-rke2");
    expect((await space.secret("opni-second-rke2"))["fluent-bit.conf"]).toMatch(/Shared_Key hush-shared\n +tls On\n/);
    const { volumes } = (await space.until(DaemonSet, "opni-second-rke2-journald-aggregator")).spec!.template.spec!;
    expect(volumes!.flatMap(({ secret }) => secret?.secretName ?? [])).toEqual(["opni-second-rke2", "tls"]);
  });
}

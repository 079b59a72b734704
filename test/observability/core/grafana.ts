import { expect, test } from "vitest";
import { parse } from "yaml";
import { Grafana, GrafanaDashboard, GrafanaDataSource } from "../../../functions/observability/core/grafana/kinds.ts";
import {
  ConfigMap,
  Deployment,
  Ingress,
  PersistentVolumeClaim,
  Secret,
  Service,
  ServiceAccount,
} from "../../../shared/index.ts";
import { hasSamples, poll, sample, type Space } from "../pack.ts";
import { sidecar } from "./scene.ts";
import type { World } from "./world.ts";

async function variable(space: Space, name: string) {
  const { containers, initContainers } = (await space.until(Deployment, "grafana-deployment")).spec!.template.spec!;
  return [...containers, ...initContainers!].flatMap(({ env }) => env ?? []).find((entry) => entry.name === name)
    ?.value;
}

const iniOf = async (space: Space) => (await space.until(ConfigMap, "grafana-config")).data!["grafana.ini"]!;
const filesOf = async (space: Space) => (await space.until(ConfigMap, "grafana-datasources")).data ?? {};

export function grafanaScenarios({ pack }: World) {
  test("a change of configuration rolls the pod, and leaves the password and the data alone", async () => {
    const space = await pack.space("grafana");
    const config = {
      "auth.anonymous": { enabled: true },
      log: { level: "error" },
      rendering: { renderer_token: "hush-render" },
      smtp: { password: "hush-mail", from_name: "a;b" },
    };
    const ingress = { enabled: true, termination: "edge" };
    await space.create(Grafana, "g", {
      spec: { config, ingress, dataStorage: { size: "1Gi" }, jsonnet: {}, containers: [sidecar] },
    });
    const unsupported = [
      "spec.containers[0].livenessProbe.httpGet.httpHeaders",
      "spec.ingress.termination",
      "spec.jsonnet",
    ];
    await space.reaches(Grafana, "g", { phase: "failing", message: expect.stringContaining("0 of 1"), unsupported });
    const ini = await iniOf(space);
    expect(ini).toContain("[auth.anonymous]\nenabled = true\n");
    expect(ini).toContain(
      '[smtp]\nfrom_name = """a;b"""\npassword = $__file{/etc/grafana-credentials/smtp.password}\n',
    );
    expect((await space.secret("grafana-config"))["smtp.password"]).toBe("hush-mail");
    await space.until(Ingress, "grafana-ingress", {
      spec: { rules: [{ http: { paths: [{ pathType: "ImplementationSpecific" }] } }] },
    });
    await space.rollOut(Deployment, "grafana-deployment");
    await space.reaches(Grafana, "g", { phase: "reconciling", message: "success" });
    const [admin, hash] = [await space.secret("grafana-admin-credentials"), await variable(space, "LAST_CONFIG")];
    const versions = await space.versions(ConfigMap, Secret, Service, Ingress, Deployment, PersistentVolumeClaim);
    await space.rerun(Grafana, "g");
    expect(await space.versions(ConfigMap, Secret, Service, Ingress, Deployment, PersistentVolumeClaim)).toEqual(
      versions,
    );

    await space.patch(Grafana, "g", {
      spec: { config: { log: { level: "debug" } }, service: { name: "renamed" }, dataStorage: null },
    });
    await space.reaches(Grafana, "g", { previousServiceName: "renamed" });
    expect(await variable(space, "LAST_CONFIG")).not.toBe(hash);
    expect(await space.secret("grafana-admin-credentials")).toEqual(admin);
    await poll(() => space.names(Service)).toEqual(["renamed"]);
    expect(await space.names(PersistentVolumeClaim)).toEqual(["grafana-pvc"]);

    const { generation = 0 } = (await space.until(Deployment, "grafana-deployment")).metadata;
    await space.patch(Secret, "grafana-admin-credentials", { data: { GF_SECURITY_ADMIN_PASSWORD: null } });
    await space.until(Deployment, "grafana-deployment", { metadata: { generation: generation + 1 } });
    await space.patch(Grafana, "g", { spec: { containers: null, deployment: { skipCreateAdminAccount: true } } });
    await space.reaches(Grafana, "g");
    await space.rerun(Grafana, "g");
    expect(await space.names(Secret)).toEqual(["grafana-admin-credentials", "grafana-config", "grafana-datasources"]);
  });

  test("data sources become files, and a second default is left out until the first goes", async () => {
    const space = await pack.space("sources");
    const add = (name: string, ...datasources: object[]) =>
      space.create(GrafanaDataSource, name, { spec: { datasources } });
    const custom = (name: string) => ({ name, type: "druid", jsonData: { lost: true }, customJsonData: { of: name } });
    await add("a", { ...custom("one"), isDefault: true }, custom("two"));
    await space.reaches(GrafanaDataSource, "a", {
      phase: "failing",
      message: "there is no Grafana in namespace sources",
    });
    await space.create(Grafana, "g");
    await space.reaches(GrafanaDataSource, "a", { phase: "reconciling", message: "success" });
    const { datasources } = parse((await filesOf(space))["sources_a.yaml"]!);
    expect(datasources.map(({ jsonData }: any) => jsonData)).toEqual([{ of: "one" }, { of: "two" }]);
    const hash = await variable(space, "LAST_DATASOURCES");

    await add("b", { name: "three", type: "loki", isDefault: true });
    await add("c", { name: "four", type: "postgres", url: "u:hush-url@db", secureJsonData: { password: "hush-db" } });
    await space.reaches(GrafanaDataSource, "b", {
      phase: "failing",
      message: expect.stringContaining("default data source, in a"),
    });
    await space.reaches(GrafanaDataSource, "c", { message: "success" });
    expect(Object.keys(await filesOf(space))).toEqual(["sources_a.yaml"]);
    expect((await space.secret("grafana-datasources"))["sources_c.yaml"]).toContain("hush-db");
    await poll(async () => (await variable(space, "LAST_DATASOURCES")) === hash).toBe(false);

    await space.delete(GrafanaDataSource, "a");
    await space.reaches(GrafanaDataSource, "b", { message: "success" });
    expect(Object.keys(await filesOf(space))).toEqual(["sources_b.yaml"]);
    await space.delete(ConfigMap, "grafana-datasources");
    expect(Object.keys(await filesOf(space))).toEqual(["sources_b.yaml"]);

    await space.create(Grafana, "newer");
    expect((await space.reaches(Grafana, "newer", { phase: "failing" })).status?.previousServiceName).toBeUndefined();
    await space.deleteWithChildren(Grafana, "g", Deployment, Service, ServiceAccount, Secret, ConfigMap);
    await space.until(Deployment, "grafana-deployment", { metadata: { ownerReferences: [{ name: "newer" }] } });
    expect(Object.keys(await filesOf(space))).toEqual(["sources_b.yaml"]);
  });

  test("the highest version of each plugin is installed, and a malformed one is reported", async () => {
    const space = await pack.space("plugins");
    await space.create(Grafana, "g", { spec: { dashboardLabelSelector: [{ matchLabels: { for: "plugins" } }] } });
    const versions = { a: { pie: "1.9.0", clock: "1.1.1" }, b: { pie: "1.10.0", bad: "1,evil:1.0.0" } };
    for (const [name, wanted] of Object.entries(versions)) {
      const plugins = Object.entries(wanted).map(([name, version]) => ({ name, version }));
      await space.create(GrafanaDashboard, name, { metadata: { labels: { for: "plugins" } }, spec: { plugins } });
    }
    await poll(() => variable(space, "GRAFANA_PLUGINS")).toBe("clock:1.1.1,pie:1.10.0");
    await space.reaches(Grafana, "g", { failedPlugins: [{ name: "bad" }] });

    // A status that is lost, and cannot be made again for now, takes nothing away.
    const untouched = await space.versions(Deployment);
    await space.patch(Grafana, "g", { spec: { config: { log: { level: {} } } } });
    await space.reaches(Grafana, "g", { message: expect.stringContaining("expected text") });
    await space.patch(Grafana, "g", { status: null });
    await space.reaches(Grafana, "g", { installedPlugins: [{ name: "clock" }, { name: "pie" }] });
    await space.reaches(GrafanaDashboard, "a", { grafanas: [{ name: "g" }] });
    await space.patch(Grafana, "g", { spec: { config: null } });
    await space.reaches(Grafana, "g", { previousServiceName: "grafana-service" });
    await space.patch(Grafana, "g", { status: null });
    await space.reaches(Grafana, "g", { previousServiceName: "grafana-service" });
    expect(await space.versions(Deployment)).toEqual(untouched);
  });

  test.runIf(hasSamples)("every sample of the Grafana operator reconciles", async () => {
    const space = await pack.space("samples");
    const load = async (name: string) => (await sample(`grafana-operator/${name}.yaml`))[0];
    await space.apply(Grafana, await load("Grafana"));
    await space.until(Ingress, "grafana-ingress");
    expect(await iniOf(space)).toContain("[auth.anonymous]\nenabled = true\n");
    for (const name of ["Prometheus", "Alertmanager", "Custom", "SimpleJson"]) {
      const { metadata } = await space.apply(GrafanaDataSource, await load(name));
      await space.reaches(GrafanaDataSource, metadata.name, { message: "success" });
      expect(Object.keys(await filesOf(space))).toEqual([`samples_${metadata.name}.yaml`]);
      await space.delete(GrafanaDataSource, metadata.name);
    }
    await poll(() => filesOf(space)).toEqual({});

    await space.apply(ConfigMap, (await sample("grafana-operator/DashboardFromConfigMap.yaml"))[1]);
    const ready = { state: "Ready" };
    const outcomes = {
      DashboardWithPlugins: ready,
      SimpleDashboard: ready,
      DashboardFromConfigMap: ready,
      CompressedDashboard: ready,
      "jsonnet-Dashboard": { state: "Error", unsupported: ["spec.jsonnet"], placements: [] },
      // Neither is on the test's own web server, and only that is allowed.
      DashboardFromGrafana: { state: "Error", error: { code: 404 } },
      DashboardFromURL: { state: "Error", message: expect.stringContaining("not among the allowed hosts") },
    };
    for (const [name, outcome] of Object.entries(outcomes)) {
      const { metadata } = await space.apply(GrafanaDashboard, await load(name));
      await poll(() => variable(space, "GRAFANA_PLUGINS")).toContain("grafana-piechart-panel:1.5.0");
      await space.rollOut(Deployment, "grafana-deployment");
      await space.reaches(GrafanaDashboard, metadata.name, outcome);
      if (name !== "DashboardWithPlugins") await space.delete(GrafanaDashboard, metadata.name);
      if (name !== "DashboardWithPlugins") await space.gone(GrafanaDashboard, metadata.name);
    }

    const other = await pack.space("samples-plugin");
    await other.apply(Grafana, await load("GrafanaWithPlugin"));
    await other.until(Deployment, "grafana-deployment", {
      spec: { template: { spec: { containers: [{ envFrom: [{}] }] } } },
    });
  });
}

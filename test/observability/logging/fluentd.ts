import { expect, test } from "vitest";
import { ClusterFlow, ClusterOutput, Flow, Output } from "../../../functions/observability/logging/fluentd/kinds.ts";
import { Logging } from "../../../functions/observability/logging/logging/kind.ts";
import { ServiceMonitor } from "../../../functions/observability/prometheus.ts";
import {
  ClusterRole,
  DaemonSet,
  Pod,
  Role,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
} from "../../../shared/index.ts";
import { poll } from "../pack.ts";
import { parseFluentd } from "./fluentd-parser.ts";
import { endChecks } from "./scene.ts";
import type { World } from "./world.ts";

export function fluentdScenarios({ pack }: World) {
  /** A Logging with a namespace and a loggingRef of its own name. */
  async function withLogging(name: string, spec: object) {
    const space = await pack.space(name);
    await space.create(Logging, name, {
      spec: { loggingRef: name, controlNamespace: name, fluentd: { disablePvc: true }, ...spec },
    });
    const add = (kind: typeof Flow | typeof Output, key: string, more: object) =>
      space.create<any>(kind, key, { spec: { loggingRef: name, ...more } });
    const config = async () => (await space.secret(`${name}-fluentd-app`))["fluentd.conf"]!;
    return { space, add, config };
  }

  test("only a configuration that passes its check is rolled out", async () => {
    const { space, add, config } = await withLogging("checked", { fluentbit: {} });
    const checkSecrets = async () => (await space.names(Secret)).filter((name) => name.includes("configcheck"));
    const results = async () => Object.values((await space.until(Logging, "checked")).status?.configCheckResults ?? {});
    await space.reaches(Logging, "checked", { state: "Working" });
    expect([(await space.names(Pod)).length, await space.names(StatefulSet)]).toEqual([1, []]);
    await endChecks(pack.kube, "checked");
    await space.reaches(Logging, "checked", { state: "Ready" });
    await Promise.all([space.until(StatefulSet, "checked-fluentd"), space.until(DaemonSet, "checked-fluentbit")]);
    const [live, workloads] = [await config(), await space.versions(StatefulSet, DaemonSet, Service)];

    const base = await space.secret("checked-fluentd");
    const fluentd = { image: { tag: "broken" }, logLevel: "debug", envVars: [{ name: "TOKEN", value: "hush-env" }] };
    await space.patch(Logging, "checked", { spec: { fluentd } });
    await space.reaches(Logging, "checked", { state: "Working" });
    await add(Output, "void", { nullout: {} });
    await add(Flow, "new", { filters: [{ stdout: {} }], localOutputRefs: ["void"] });
    await space.reaches(Flow, "new", { active: false, problemsCount: 0 });
    await poll(async () => (await endChecks(pack.kube, "checked", "Failed"), (await results()).sort())).toEqual([
      false,
      true,
    ]);
    await space.reaches(Logging, "checked", { state: "Error" });
    await poll(checkSecrets).toHaveLength(3);
    expect([await config(), await space.secret("checked-fluentd")]).toEqual([live, base]);
    expect(await space.get(Secret, "checked-fluentd-env")).toBeUndefined();

    await space.patch(Flow, "new", { spec: { filters: [{ dedot: {} }] } });
    await space.patch(Logging, "checked", { spec: { fluentd: { image: null, logLevel: null, envVars: null } } });
    await space.reaches(Logging, "checked", { state: "Working" });
    // The new Pod comes only once the one before it has gone.
    await poll(async () => (await endChecks(pack.kube, "checked"), config())).toContain("@type dedot");
    await space.reaches(Logging, "checked", { state: "Ready" });
    expect(await results()).toEqual([true]);
    await poll(checkSecrets).toHaveLength(2);
    await poll(() => space.names(Pod)).toHaveLength(1);
    expect(await space.versions(StatefulSet, DaemonSet, Service)).toEqual(workloads);

    const all = await space.versions(Secret, Pod, Role, ServiceAccount, Flow);
    await space.rerun(Logging, "checked");
    expect(await space.versions(Secret, Pod, Role, ServiceAccount, Flow)).toEqual(all);
    await space.patch(Logging, "checked", { spec: { fluentd: null, fluentbit: null } });
    await poll(() => space.versions(Secret, Pod, Role, ServiceAccount, Service, StatefulSet, DaemonSet)).toEqual([]);
    await Promise.all([space.gone(ClusterRole, "checked-fluentbit"), space.reaches(Flow, "new", { active: false })]);
  });

  test("a broken flow or output is left out, and holds up no other", async () => {
    const { space, add, config } = await withLogging("shop", { flowConfigCheckDisabled: true });
    await add(Output, "void", { nullout: {} });
    await add(Flow, "web", { match: [{ select: { labels: { app: "web" } } }], localOutputRefs: ["void"] });
    await Promise.all([space.reaches(Flow, "web", { active: true }), space.reaches(Output, "void", { active: true })]);
    expect(await config()).toMatch(
      /@label @d6b3355e40b995ac3bc1623358f8c3eb\n.*\n.*\n +labels app:web\n +namespaces shop\n/,
    );

    await add(Flow, "lost", { localOutputRefs: ["nope"] });
    await add(Output, "queue", { kafka: { password: { value: "hush-kafka" } } });
    await space.reaches(Flow, "lost", {
      active: false,
      problems: ["dangling local output reference: nope"],
      problemsCount: 1,
    });
    await space.reaches(Output, "queue", { active: false, problems: ["spec.kafka is not supported"] });
    await space.patch(Flow, "web", {
      spec: { filters: [{ record_transformer: { records: [{ token: "hush-record" }] } }] },
    });
    await poll(config).toContain("token hush-record");

    const secretKeyRef = { name: "web", key: "key" };
    const http = { endpoint: "https://u:hush-url@example.com", headers: { token: "hush-header" } };
    await add(Output, "nope", {
      http: {
        ...http,
        auth: { password: { valueFrom: { secretKeyRef } } },
        tls_ca_cert_path: { mountFrom: { secretKeyRef } },
      },
    });
    await space.reaches(Output, "nope", {
      problems: [expect.stringContaining("cannot read the key key of Secret shop/web")],
    });
    for (const key of ["hush-one", "hush-two"]) {
      await (key === "hush-one"
        ? space.create(Secret, "web", { stringData: { key } })
        : space.patch(Secret, "web", { stringData: { key } }));
      await poll(config).toContain(`password ${key}`);
      expect(await space.secret("shop-fluentd-output")).toEqual({ "shop-web-key": key });
    }
    await space.reaches(Flow, "lost", { active: true, problemsCount: 0 });
    await space.delete(Flow, "lost");
    await space.reaches(Output, "nope", { active: false });

    await space.patch(Flow, "web", { status: null });
    await space.reaches(Flow, "web", { active: true });
    // As if a run had compiled a flow that came and went before `logging-routing` looked.
    await space.patch(Logging, "shop", { status: { routing: "other" } });
    await poll(async () => (await space.until(Logging, "shop")).status!.routing !== "other").toBe(true);

    await space.patch(Logging, "shop", { spec: { flowConfigOverride: "# hush-override\n" } });
    await space.reaches(Flow, "web", { active: false });
    expect(await config()).toBe("# hush-override\n");
  });

  test("Opni's own flow and output compile", async () => {
    const { space, add, config } = await withLogging("pair", { flowConfigCheckDisabled: true });
    const buffer = { tags: "[]", flush_interval: "2s", chunk_limit_size: "1mb" };
    const http = {
      endpoint: "http://opni-shipper.opni:2021/log/ingest",
      content_type: "application/json",
      json_array: true,
      buffer,
    };
    await add(ClusterOutput, "opni-output", { http });
    await add(ClusterFlow, "opni-flow", {
      match: [{ exclude: { namespaces: ["opni"] } }, { select: {} }],
      filters: [
        { dedot: { de_dot_separator: "-", de_dot_nested: true } },
        { grep: { exclude: [{ key: "log", pattern: "^\\n$" }] } },
        { detectExceptions: { languages: ["java", "python", "go"] } },
        { record_transformer: { records: [{ cluster_id: "c-123" }] } },
      ],
      globalOutputRefs: ["opni-output"],
    });
    await space.reaches(ClusterFlow, "opni-flow", { active: true });
    const [, router, label] = parseFluentd(await config());
    expect(router!.sections[0]!.sections.map(({ parameters }) => Object.fromEntries(parameters))).toEqual([
      { namespaces: "opni", negate: "true" },
      { negate: "false" },
    ]);
    const types = label!.sections.map(({ parameters }) => parameters.get("@type"));
    expect(types).toEqual(["dedot", "grep", "detect_exceptions", "record_transformer", "http"]);
    expect(label!.sections[1]!.sections[0]!.parameters.get("pattern")).toBe("^\\n$");
    expect(label!.sections[4]!.sections).toMatchObject([{ name: "buffer", argument: "[]" }]);
  });

  test("the agents take TLS, metrics, variables and storage, and report what they do not", async () => {
    const agent = {
      security: { podSecurityPolicyCreate: true },
      tls: { enabled: true, secretName: "tls", sharedKey: "hush-shared" },
      metrics: { serviceMonitor: true },
      envVars: [{ name: "DSN", value: "db://u:hush-env@$(HOST)/logs" }],
    };
    const { space, config } = await withLogging("full", {
      flowConfigCheckDisabled: true,
      fluentd: agent,
      fluentbit: agent,
    });
    const unsupported = ["fluentbit", "fluentd"].map((name) => `spec.${name}.security.podSecurityPolicyCreate`);
    await space.reaches(Logging, "full", { state: "Ready", unsupported });
    expect(await config()).toContain("shared_key hush-shared");
    expect(await space.names(ServiceMonitor)).toEqual(["full-fluentbit-metrics", "full-fluentd-metrics"]);
    const { env } = (await space.until(DaemonSet, "full-fluentbit")).spec!.template.spec!.containers[0]!;
    expect(env!.at(-1)).toEqual({ name: "DSN", value: "$(PRIVATE_TEXT_0)$(HOST)$(PRIVATE_TEXT_1)" });
    expect(await space.secret("full-fluentbit-env")).toMatchObject({
      PRIVATE_TEXT_0: "db://u:hush-env@",
      PRIVATE_TEXT_1: "/logs",
    });

    const claim = (storage: string) => ({
      spec: { volumeClaimTemplates: [{ spec: { resources: { requests: { storage } } } }] },
    });
    await space.patch(Logging, "full", {
      spec: { fluentd: { bufferStorageVolume: { pvc: claim("1Gi").spec.volumeClaimTemplates[0] } } },
    });
    await space.reaches(Logging, "full", { state: "Error" });
    await space.until(StatefulSet, "full-fluentd", claim("20Gi"));
    await space.patch(Logging, "full", { spec: { enableRecreateWorkloadOnImmutableFieldChange: true } });
    await space.until(StatefulSet, "full-fluentd", claim("1Gi"));
    await space.patch(Logging, "full", { spec: { fluentbit: { tls: null } } });
    await space.reaches(Logging, "full", { state: "Error", message: expect.stringContaining("tls.enabled") });
  });
}

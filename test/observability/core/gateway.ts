import { createPrivateKey } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { Certificate, ClusterIssuer, Issuer } from "../../../functions/observability/cert-manager.ts";
import { Gateway } from "../../../functions/observability/core/gateway/kind.ts";
import { NatsCluster } from "../../../functions/observability/nats.ts";
import { ServiceMonitor } from "../../../functions/observability/prometheus.ts";
import {
  ClusterRoleBinding,
  CONFIG_HASH,
  ConfigMap,
  Deployment,
  Endpoints,
  Role,
  RoleBinding,
  Secret,
  Service,
  ServiceAccount,
  StatefulSet,
} from "../../../shared/index.ts";
import { hasSamples, poll, sample, type Space, type usePack } from "../pack.ts";
import { issueCertificates, pem } from "./scene.ts";

const noauth = { provider: "noauth", noauth: {} };
const awaitingCertificates = { state: "Working", message: "waiting for cert-manager to issue the certificates" };

async function configOf(space: Space) {
  const { data } = await space.until(ConfigMap, "opni-gateway");
  return parseAllDocuments(data!["config.yaml"]!).map((document) => document.toJS());
}

export function gatewayScenarios(pack: ReturnType<typeof usePack>) {
  test("it gets its certificates, configuration and pod, and is ready only while it can be reached", async () => {
    const space = await pack.space("gateway");
    const extraVolumeMounts = [{ name: "extra", mountPath: "/extra", readOnly: true, emptyDir: {} }];
    const extras = { extraVolumeMounts, extraEnvVars: [{ name: "TOKEN", value: "hush-env" }] };
    const image = { imagePullSecrets: [{ name: "pull" }] };
    const spec = { hostname: "opni.example.com", auth: noauth, natsCluster: { name: "opni" }, image, ...extras };
    await space.create(Gateway, "main", { spec });
    await space.reaches(Gateway, "main", { state: "Working", message: expect.stringContaining("NatsCluster opni") });
    expect(await space.names(Deployment)).toEqual([]);
    await space.create(NatsCluster, "opni", { spec: { authMethod: "nkey" } });
    await space.reaches(Gateway, "main", { ...awaitingCertificates, ready: false, serviceName: "opni" });

    const certificates = await space.list(Certificate);
    expect([certificates.length, (await space.names(Issuer)).length]).toEqual([10, 4]);
    expect(certificates.find(({ metadata }) => metadata.name === "cortex-client-cert")?.spec).toMatchObject({
      secretName: "cortex-client-cert-keys",
      issuerRef: { kind: "Issuer", name: "cortex-client-ca-issuer" },
      privateKey: { algorithm: "Ed25519" },
    });
    await space.until(Service, "opni", { spec: { type: "LoadBalancer", ports: [{ port: 9090 }, { port: 4000 }] } });
    await space.until(ServiceMonitor, "opni-gateway", { spec: { endpoints: [{ targetPort: 8086 }] } });
    const [config, provider] = await configOf(space);
    expect(config.spec.cortex.storeGateway.grpcAddress).toBe("cortex-store-gateway-headless:9095");
    expect(config.spec.storage.etcd.endpoints).toEqual(["etcd:2379"]);
    expect(provider.spec.options.redirectURI).toBe("https://grafana.opni.example.com/login/generic_oauth");
    const { template } = (await space.until(Deployment, "opni-gateway")).spec!;
    expect(template.spec?.containers[0]?.volumeMounts).toEqual(
      expect.arrayContaining([
        { name: "nkey", mountPath: "/etc/nkey", readOnly: true },
        { name: "extra", mountPath: "/extra", readOnly: true },
      ]),
    );
    const { name, key } = template.spec!.containers[0]!.env![0]!.valueFrom!.secretKeyRef!;
    expect((await space.secret(name!))[key]).toBe("hush-env");
    const etcd = await space.until(StatefulSet, "etcd", { spec: { template: { spec: image } } });
    const signingKey = createPrivateKey((await space.secret("etcd-jwt-token"))["jwt-token.pem"]!);
    expect(signingKey.asymmetricKeyDetails?.modulusLength).toBe(2048);

    await issueCertificates(pack.kube, "gateway");
    await space.create(Endpoints, "opni", { subsets: [{ addresses: [{ ip: "10.0.0.5" }], ports: [{ port: 9090 }] }] });
    await space.reaches(Gateway, "main", { state: "Ready", ready: false, endpoints: [{ ip: "10.0.0.5" }] });
    await space.patch(Service, "opni", { status: { loadBalancer: { ingress: [{ ip: "192.0.2.7" }] } } });
    await space.reaches(Gateway, "main", { ready: true, loadBalancer: { ip: "192.0.2.7" } });
    const chain = ["serving", "ca", "root"].map((label) => `${pem(label)}\n`).join("");
    expect(await space.secret("gateway-ingress-cert")).toEqual({ "tls.key": "key", "tls.crt": chain });

    const kinds = [Secret, ConfigMap, Service, Deployment, StatefulSet, Certificate, Issuer];
    const versions = await space.versions(...kinds);
    await space.rerun(Gateway, "main");
    expect(await space.versions(...kinds)).toEqual(versions);
    await space.patch(Endpoints, "opni", { subsets: null });
    await space.reaches(Gateway, "main", { ready: false, endpoints: [] });

    await space.delete(Secret, "opni-gateway-serving-cert");
    await space.reaches(Gateway, "main", awaitingCertificates);

    await space.patch(Gateway, "main", { spec: { management: { webListenAddress: "0.0.0.0:13000" } } });
    await space.until(Service, "opni-admin-dashboard", { spec: { ports: [{ port: 13000 }] } });
    const hash = async () =>
      (await space.get(Deployment, "opni-gateway"))?.spec?.template.metadata?.annotations?.[CONFIG_HASH];
    await poll(async () => (await hash()) === template.metadata?.annotations?.[CONFIG_HASH]).toBe(false);
    expect(await space.names(Secret)).toContain("gateway-ingress-cert");

    // New credentials replace the pods that read them at start.
    const variables = async () =>
      (await space.get(Deployment, "opni-gateway"))!.spec!.template.spec!.containers[0]!.env;
    const before = await variables();
    await space.patch(Secret, "opni-nats-secrets", { data: { seed: null } });
    await space.patch(Secret, "etcd", { data: { "etcd-root-password": null } });
    await poll(async () => isDeepStrictEqual(await variables(), before)).toBe(false);
    await space.until(StatefulSet, "etcd", { metadata: { generation: etcd.metadata.generation! + 1 } });
  });

  test("alerting comes and goes, and deletion removes what is cluster-scoped", async () => {
    const space = await pack.space("alerting");
    const alerting = { enabled: true, replicas: 3, cpu: "250m", configName: "routes" };
    const clashing = { auth: noauth, alerting: { configName: "etcd" } };
    await expect(space.create(Gateway, "alerts", { spec: clashing })).rejects.toThrow("children has this name");
    await space.create(Gateway, "alerts", { spec: { auth: noauth, alerting } });
    await space.reaches(Gateway, "alerts", awaitingCertificates);
    await space.until(StatefulSet, "opni-alerting-controller-internal", { spec: { replicas: 1 } });
    const workers = await space.until(StatefulSet, "opni-alerting-internal", { spec: { replicas: 2 } });
    expect(workers.spec?.template.spec?.containers[0]).toMatchObject({
      args: expect.arrayContaining(["--cluster.peer=opni-alerting-controller:9094"]),
      resources: { requests: { cpu: "250m", memory: "200Mi" } },
    });
    expect(parse((await space.until(ConfigMap, "routes")).data!["alertmanager.yaml"]!).route.receiver).toBe(
      "opni.hook",
    );
    await space.patch(Gateway, "alerts", { spec: { alerting: { rawConfigMap: "smtp_auth_password: hush-smtp" } } });
    expect((await space.secret("routes"))["alertmanager.yaml"]).toBe("smtp_auth_password: hush-smtp");

    await space.patch(Gateway, "alerts", { spec: { alerting: { enabled: false } } });
    await poll(() => space.names(StatefulSet)).toEqual(["etcd"]);
    await poll(() => space.names(Service)).toEqual([
      "etcd",
      "etcd-headless",
      "opni",
      "opni-admin-dashboard",
      "opni-internal",
    ]);
    await poll(() => space.names(ConfigMap)).toEqual(["opni-gateway"]);

    const bindings = async () => (await space.names(ClusterRoleBinding)).filter((name) => name.endsWith(":alerts"));
    expect(await bindings()).toEqual(["opni-node-viewer:alerting:alerts", "opni-ns:alerting:alerts"]);
    await space.delete(Gateway, "alerts");
    await space.gone(Gateway, "alerts");
    expect(await bindings()).toEqual([]);
  });

  test("mistakes are named, a client secret stays out of the configuration, and a newer Gateway waits its turn", async () => {
    const space = await pack.space("openid");
    await space.create(Gateway, "first", { spec: { auth: { provider: "ldap" } } });
    await space.reaches(Gateway, "first", { state: "Error", message: expect.stringContaining('found "ldap"') });
    const openid = { discovery: { issuer: "https://id.example" }, clientSecret: "hush-client" };
    const auth = { provider: "openid", openid, noauth: { port: 1 } };
    await space.patch(Gateway, "first", { spec: { auth, management: { httpListenAddress: "nowhere" } } });
    await space.reaches(Gateway, "first", { state: "Error", message: expect.stringContaining("httpListenAddress") });
    await space.patch(Gateway, "first", { spec: { management: null } });
    await space.reaches(Gateway, "first", { ...awaitingCertificates, unsupported: ["spec.auth.noauth.port"] });
    expect((await configOf(space))[1].spec.options).toEqual({
      discovery: { issuer: "https://id.example", path: "/.well-known/openid-configuration" },
      identifyingClaim: "sub",
    });

    const versions = await space.versions(ConfigMap, Deployment, Service);
    await space.create(Gateway, "second", { spec: { auth: noauth } });
    await space.reaches(Gateway, "second", { state: "Error", message: expect.stringContaining("first") });
    await space.delete(Gateway, "second");
    await space.gone(Gateway, "second");
    expect(await space.versions(ConfigMap, Deployment, Service)).toEqual(versions);
    expect(await space.names(ClusterIssuer)).toEqual(["opni-gateway-selfsigned-issuer"]);

    await space.create(Gateway, "third", { spec: { auth: noauth } });
    await space.reaches(Gateway, "third", { state: "Error" });
    const children = [Secret, ConfigMap, Service, Deployment, StatefulSet, Role, RoleBinding, Certificate, Issuer];
    await space.deleteWithChildren(Gateway, "first", ...children, ServiceMonitor, ServiceAccount);
    await space.reaches(Gateway, "third", awaitingCertificates);
  });

  test.runIf(hasSamples)("the sample from Opni's chart reconciles", async () => {
    const space = await pack.space("gateway-sample");
    const values = { hostname: "opni.example.com", serviceType: "ClusterIP", "alerting.enabled": "true" };
    const [gateway] = await sample("opni/chart-gateway.yaml.tmpl", (text) =>
      text
        .replace(/\{\{ \.Values\.gateway\.(\S+) \}\}/g, (_, name: keyof typeof values) => values[name])
        .replace("{{ toYaml . | nindent 4 }}", "provider: noauth")
        .replace(/\{\{.*\}\}/g, ""),
    );
    await space.create(NatsCluster, "opni", { spec: {} });
    await space.apply(Gateway, gateway);
    await space.reaches(Gateway, "opni-gateway", awaitingCertificates);
  });
}

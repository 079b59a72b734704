import { connect, nkeyAuthenticator, StorageType } from "nats";
import { expect, test } from "vitest";
import { NatsCluster } from "../../../functions/observability/nats.ts";
import { CONFIG_HASH, Secret, Service, StatefulSet } from "../../../shared/index.ts";
import { hasSamples, poll, sample, type usePack } from "../pack.ts";
import { startServers } from "./nats-servers.ts";

export function natsClusterScenarios(pack: ReturnType<typeof usePack>) {
  test("three real servers form a cluster that takes only the stored key", async ({ onTestFinished }) => {
    const space = await pack.space("nats-nkey");
    const jetStream = { memoryStorageSize: "1Gi", fileStorage: { emptyDir: {}, size: "5Gi" } };
    const passwordFrom = { name: "ignored", key: "password" };
    await space.create(NatsCluster, "opni", { spec: { authMethod: "nkey", passwordFrom, jetStream } });
    const { status } = await space.reaches(NatsCluster, "opni", { state: "Ready", replicas: 0 });
    expect(status?.nkeyUser).toMatch(/^U/);
    expect(status?.unsupported).toEqual(["spec.passwordFrom"]);
    expect(status?.authSecretKeyRef).toEqual({ name: "opni-nats-client", key: "seed" });
    expect(await space.names(Secret)).toEqual(["opni-nats-client", "opni-nats-config", "opni-nats-secrets"]);
    expect(await space.names(Service)).toEqual(["opni-nats-client", "opni-nats-cluster", "opni-nats-headless"]);
    const { spec } = await space.until(StatefulSet, "opni-nats", { spec: { serviceName: "opni-nats-headless" } });
    expect(spec?.template.spec?.containers[0]?.resources?.limits).toEqual({ memory: "2Gi" });

    const config = (await space.secret("opni-nats-config"))["nats-config.conf"]!;
    expect(config).toContain("@opni-nats-2.opni-nats-headless.nats-nkey.svc:6222");
    const servers = await startServers(pack.cluster.directory, config, 3);
    onTestFinished(async () => void (await servers.stop()));
    await poll(async () => (await servers.jetStream()).meta_cluster.leader).toMatch(/^nats-/);
    expect((await servers.jetStream()).config).toMatchObject({ max_memory: 2 ** 30, max_storage: 5 * 2 ** 30 });
    const { seed } = await space.secret("opni-nats-client");
    const client = await connect({ servers: servers.address, authenticator: nkeyAuthenticator(Buffer.from(seed!)) });
    const replicated = async () =>
      (await (await client.jetstreamManager({ timeout: 1000 })).streams.add({ name: "logs", num_replicas: 3 })).cluster;
    await poll(async () => (await replicated())?.replicas).toHaveLength(2);
    await client.close();
    await expect(connect({ servers: servers.address })).rejects.toThrow(/authorization/i);

    await space.rollOut(StatefulSet, "opni-nats");
    await space.reaches(NatsCluster, "opni", { replicas: 3 });
  });

  test.for([
    ["nats-quotes", 'a"b$c@d'],
    ["nats-lines", "$HOME\\n\n}\t' # é\u{1f511}"],
  ])("a lone server accepts a supplied password as it is (%s)", async ([name, password], { onTestFinished }) => {
    const space = await pack.space(name!);
    await space.create(NatsCluster, "one", { spec: { replicas: 1, passwordFrom: { name: "mine", key: "pw" } } });
    await space.reaches(NatsCluster, "one", { state: "Working", message: "waiting for Secret mine" });
    await space.create(Secret, "mine", { stringData: { pw: password } });
    await space.reaches(NatsCluster, "one", { state: "Ready", authSecretKeyRef: { name: "mine", key: "pw" } });
    expect(await space.get(Secret, "one-nats-client")).toBeUndefined();

    const config = (await space.secret("one-nats-config"))["nats-config.conf"]!;
    const servers = await startServers(pack.cluster.directory, config, 1);
    onTestFinished(async () => void (await servers.stop()));
    await poll(servers.jetStream).toHaveProperty("config.store_dir");
    const login = () => connect({ servers: servers.address, user: "nats-user", pass: password });
    await poll(async () => (await login()).close()).toBeUndefined();
    const client = await login();
    const stream = await (await client.jetstreamManager()).streams.add({ name: "files", storage: StorageType.File });
    await client.close();
    expect(stream.config.storage).toBe("file");

    // Losing the password takes nothing away.
    await space.patch(Secret, "mine", { data: { pw: null } });
    await space.reaches(NatsCluster, "one", { state: "Error", message: 'Secret mine has no value under "pw"' });
    expect(await space.names(StatefulSet)).toEqual(["one-nats"]);
  });

  test("credentials outlast a wiped status, scaling to 0 and another auth method", async () => {
    const space = await pack.space("nats-stable");
    await space.create(NatsCluster, "c", { spec: {} });
    await space.reaches(NatsCluster, "c", { state: "Ready" });
    const credentials = () => Promise.all([space.secret("c-nats-secrets"), space.secret("c-nats-client")]);
    const [first, versions] = [await credentials(), await space.versions(Secret, Service, StatefulSet)];
    expect(first[1].password).toMatch(/^[A-Za-z0-9]{32}$/);

    await space.patch(NatsCluster, "c", { status: null });
    await space.reaches(NatsCluster, "c", { state: "Ready" });
    expect(await space.versions(Secret, Service, StatefulSet)).toEqual(versions);

    await space.patch(NatsCluster, "c", { spec: { replicas: 0 } });
    await poll(() => space.versions(Secret, Service, StatefulSet)).toHaveLength(2);
    await space.patch(NatsCluster, "c", { spec: { replicas: 3, authMethod: "nkey" } });
    await space.reaches(NatsCluster, "c", { nkeyUser: expect.stringMatching(/^U/) });
    await space.patch(NatsCluster, "c", { spec: { authMethod: "password" } });
    expect((await space.reaches(NatsCluster, "c")).status?.nkeyUser).toBeUndefined();
    expect(await credentials()).toEqual([{ ...first[0], seed: expect.any(String) }, first[1]]);
  });

  test("drift is repaired, and a change of storage makes the StatefulSet again", async () => {
    const space = await pack.space("nats-drift");
    await space.create(NatsCluster, "c", { spec: {} });
    const before = await space.until(StatefulSet, "c-nats");
    const config = await space.secret("c-nats-config");
    await space.patch(Secret, "c-nats-config", { stringData: { "nats-config.conf": "" } });
    await space.delete(Service, (await space.until(Service, "c-nats-client")).metadata.name);
    await poll(() => space.secret("c-nats-config")).toEqual(config);
    await space.until(Service, "c-nats-client");

    await space.patch(NatsCluster, "c", { spec: { jetStream: { fileStorage: { pvc: { storageClass: "" } } } } });
    await space.reaches(NatsCluster, "c", { state: "Error", message: expect.stringContaining("needs a size") });
    // A new StatefulSet would be refused too, so the old one stays.
    const tolerations = [{ operator: "Sometimes" }];
    await space.patch(NatsCluster, "c", { spec: { tolerations, jetStream: { fileStorage: { size: "2Gi" } } } });
    await space.reaches(NatsCluster, "c", { state: "Error", message: expect.stringContaining("Sometimes") });
    expect((await space.get(StatefulSet, "c-nats"))?.metadata.uid).toBe(before.metadata.uid);

    await space.patch(NatsCluster, "c", { spec: { tolerations: null } });
    await space.reaches(NatsCluster, "c", { state: "Ready" });
    const { spec } = await space.until(StatefulSet, "c-nats");
    const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "2Gi" } } };
    expect(spec?.volumeClaimTemplates?.[0]?.spec).toEqual({ ...claim, volumeMode: "Filesystem" });
    const hashes = [spec, before.spec].map((version) => version?.template.metadata?.annotations?.[CONFIG_HASH]);
    expect(hashes[0]).not.toBe(hashes[1]);
    await space.patch(NatsCluster, "c", { spec: { jetStream: { fileStorage: { emptyDir: {} } } } });
    await space.reaches(NatsCluster, "c", { unsupported: ["spec.jetStream.fileStorage.pvc"] });
  });

  test("someone else's Secret is neither taken nor changed", async () => {
    const space = await pack.space("nats-taken");
    const { metadata } = await space.create(Secret, "c-nats-secrets", { stringData: { note: "mine" } });
    await space.create(NatsCluster, "c", { spec: {} });
    await space.reaches(NatsCluster, "c", { state: "Error", message: expect.stringContaining("already exists") });
    expect(await space.versions(Secret, Service)).toEqual([`Secret/c-nats-secrets@${metadata.resourceVersion}`]);
    await space.delete(Secret, "c-nats-secrets");
    await space.reaches(NatsCluster, "c", { state: "Ready" });
  });

  test.runIf(hasSamples)("the sample from Opni's chart reconciles", async () => {
    const space = await pack.space("nats-sample");
    const [cluster] = await sample("opni/chart-nats.yaml.tmpl", (text) => text.replace(/\{\{.*\}\}/g, "x"));
    await space.apply(NatsCluster, cluster);
    await space.reaches(NatsCluster, "opni", { state: "Ready", nkeyUser: expect.stringMatching(/^U/) });
  });
}

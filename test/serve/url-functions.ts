import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { choosePort } from "../../infra/local/ports.ts";
import { packageRoot } from "../../infra/project/own-package.ts";
import { ConfigMap, defineKind, Namespace, Secret } from "../../shared/index.ts";
import type { Scene, testWithScenes } from "../dispatcher/scene.ts";
import { writeKey } from "../support/calls.ts";
import { spawnReplica, watchbill, writeProject } from "../support/replica.ts";
import { readRuns } from "../support/streams.ts";
import { dataOf, gateway } from "./gateway.ts";

const EXAMPLE = join(packageRoot, "test/greeter");
const Greeting = defineKind<{ status?: { greeted: number } }>({
  apiVersion: "example.watchbill.dev/v1",
  kind: "Greeting",
});

async function runProject(scene: Scene, yaml: string, env = {}) {
  const config = await writeProject(scene.cluster.directory, { "serverless.yml": yaml });
  const replica = spawnReplica(scene.servers, config, [], env);
  scene.onTestFinished(async () => void (await replica.kill()));
  return replica;
}

const failingOf = async (scene: Scene) => (await scene.status()).services[0]!.functions[0]!.failing;

export function urlFunctions(test: ReturnType<typeof testWithScenes>) {
  test("the example in Python applies, prunes, repairs, maps, reads and fails as a handler would", async ({
    scene,
  }) => {
    const { expect, kube, cluster } = scene;
    const port = await choosePort(cluster.directory, "greeter");
    const env = { WATCHBILL_KEY_FILE: await writeKey(cluster.directory), PORT: String(port) };
    await watchbill(scene.servers, "install", "--config", join(EXAMPLE, "serverless.yml"));
    const python = spawn("python3", [join(EXAMPLE, "greeter.py")], {
      env: { ...process.env, ...env },
      stdio: "ignore",
    });
    scene.onTestFinished(() => void python.kill());
    const yaml = readFileSync(join(EXAMPLE, "serverless.yml"), "utf8").replace("8090", env.PORT);
    await (await runProject(scene, yaml, env)).ready();

    const key = { namespace: "greet", name: "default" };
    const texts = async () => (await kube.list(ConfigMap, "greet")).map(({ data }) => data?.text);
    await kube.create(Namespace, "greet");
    await kube.create(Greeting, key, { spec: { names: ["Ada", "Bo"] } });
    await expect.poll(texts).toEqual(["Hello, Ada!", "Hello, Bo!"]);
    await expect.poll(async () => (await kube.get(Greeting, key))?.status).toEqual({ greeted: 2 });
    await kube.patch(Greeting, key, { spec: { names: ["Bo"] } });
    await expect.poll(texts).toEqual(["Hello, Bo!"]);
    await kube.patch(ConfigMap, { ...key, name: "default-bo" }, { data: { text: "drift" } });
    await expect.poll(texts).toEqual(["Hello, Bo!"]);
    await kube.patch(Namespace, "greet", { metadata: { labels: { salutation: "Hej" } } });
    await expect.poll(texts).toEqual(["Hej, Bo!"]);
    await kube.patch(Greeting, key, { spec: { names: ["R2"] } });
    await expect.poll(() => failingOf(scene)).toMatchObject([{ error: "spec.names may hold only letters" }]);
    expect(await texts()).toEqual(["Hej, Bo!"]);
  });

  test("a bad reply deletes nothing, a secret stays out of the record, and a deletion waits for it", async ({
    scene,
  }) => {
    const { expect, kube, Thing } = scene;
    const child = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "url-child" } };
    let answer = (_: any): unknown => ({ apply: [child] });
    const server = await gateway(async (call) => {
      const body = Buffer.from(JSON.stringify(dataOf(call).object ? answer(dataOf(call)) : {}));
      return { status: 200, headers: {}, body };
    });
    scene.onTestFinished(server.close);
    const yaml = `service: test\nfunctions:\n  fn:\n    url: ${server.url}
    for: { apiVersion: ${Thing.apiVersion}, kind: ${Thing.kind} }
    owns: [{ apiVersion: v1, kind: ConfigMap }]\n    reads: [{ apiVersion: v1, kind: Secret }]\n    finalize: true\n`;
    const keyless = await runProject(scene, yaml);
    expect([await keyless.exited, keyless.lines]).toEqual([1, [expect.stringContaining('"fn" need a key')]]);
    await (await runProject(scene, `${yaml}    signed: false\n`)).ready();
    await scene.create("a");
    await kube.create(Secret, "url-secret", { stringData: { password: "correct horse" } });
    await expect.poll(() => kube.get(ConfigMap, "url-child")).toBeDefined();

    const need = [{ apiVersion: "v1", kind: "Secret", name: "url-secret", live: true }];
    const replies: [typeof answer, RegExp][] = [
      [() => ({}), /needs "apply"/],
      [() => ({ aply: [] }), /malformed.*aply/],
      [() => ({ apply: [{ ...child, kind: "Pod" }] }), /has not declared Pod/],
      [() => ({ need }), /still has a "need"/],
      [({ related: [one] }) => (one ? { error: `bad ${atob(one.object.data.password)}` } : { need }), /^bad \*\*\*$/],
    ];
    for (const [reply, error] of replies) {
      answer = reply;
      await scene.edit("a");
      await expect.poll(() => failingOf(scene)).toMatchObject([{ error: expect.stringMatching(error) }]);
    }
    expect(await kube.get(ConfigMap, "url-child")).toBeDefined();
    expect(JSON.stringify(await readRuns(scene.servers.natsUrl, "test"))).not.toContain("horse");

    let finalizings = 0;
    answer = ({ finalizing, children }) =>
      finalizing && ++finalizings > 2 ? {} : { apply: children.map(() => child), requeueAfter: 50 };
    await kube.delete(Thing, "a");
    await expect.poll(() => kube.get(Thing, "a")).toBeUndefined();
    expect(finalizings).toBe(3);
  });
}

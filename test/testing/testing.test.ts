import { existsSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { once } from "node:events";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { simulate, startCluster, type Objects, type TestCluster } from "watchbill/testing";
import { contentOf } from "../../infra/history/differences.ts";
import type { ApiClient } from "../../infra/kube/client.ts";
import { openApi } from "../../infra/kube/open.ts";
import { Engine } from "../../infra/testing/engine.ts";
import { prepare } from "../../infra/testing/setup.ts";
import { ConfigMap, Secret } from "../../shared/index.ts";
import { connectKube } from "../support/kube.ts";
import { projectFolder } from "../support/project-folder.ts";
import { behavesAsAnApiServer, randomHistories } from "./contract.ts";
import { Extra, Site } from "./shop/functions/kinds.ts";
import site from "./shop/functions/site.ts";

const crds = [new URL("shop/crds", import.meta.url)];
const served = (name: string, text: string) => ({ metadata: { name, labels: { served: "yes" } }, spec: { text } });
let cluster: TestCluster;
let real: ApiClient;
let inMemory: ApiClient;

beforeAll(async () => {
  vi.stubEnv("NATS_CREDS", "/for/another/server");
  cluster = await startCluster({ config: new URL("shop/serverless.yml", import.meta.url) });
  real = await openApi(cluster.kubeconfig);
  inMemory = new Engine(await prepare(site, { crds })).api;
});
afterAll(async () => {
  await real?.close();
  await cluster?.stop();
});

describe("a cluster", () => {
  test("has the webhook in force from the start", async () => {
    await expect(cluster.apply(Site, served("empty", ""))).rejects.toThrow("spec.text must not be empty");
  });

  test("is quiet only when runs and near timers are done, and then holds what a simulation does", async () => {
    async function play(objects: Objects, rest: () => Promise<unknown>) {
      const states: unknown[] = [];
      async function note() {
        await rest();
        const found = [await objects.get(Site, "a"), await objects.get(Secret, "a")];
        for (const text of ["one", "two"]) found.push(await objects.get(ConfigMap, `a-${text}`));
        const contents = found.map((object) => JSON.stringify({ ...contentOf(object), metadata: undefined }));
        states.push([found[0]?.metadata.finalizers, ...contents.map((text) => JSON.parse(text))]);
      }
      await objects.apply(Site, served("a", "one"));
      await note();
      await objects.patch(Site, "a", { spec: { text: "two" } });
      await note();
      await objects.delete(Secret, "a");
      await note();
      await objects.delete(Site, "a");
      await rest();
      return [...states, await objects.get(Site, "a")];
    }
    const simulation = await simulate({ site }, { crds, service: "shop" });
    const simulated = await play(simulation, () => simulation.advance(1000));
    expect(simulated[1]).toEqual([
      ["shop.watchbill.dev/site"],
      { spec: { text: "two", replicas: 1 }, status: { step: 3 } },
      { type: "Opaque", data: { two: "aHVzaA==" } },
      {},
      { data: { text: "two" } },
    ]);
    expect(await play(cluster, () => cluster.quiet())).toEqual(simulated);
  });

  test("waits for an optional kind that has only just been installed", async () => {
    const kube = await connectKube(cluster.kubeconfig);
    await kube.define(Extra).finally(kube.close);
    await cluster.apply(Extra, { metadata: { name: "extra" } });
    await cluster.quiet();
    expect(await cluster.get(ConfigMap, "extra")).toBeDefined();
  });

  test("asks for the key of a function at a URL", async () => {
    const far = "{ url: 'http://127.0.0.1:1', for: { apiVersion: v1, kind: ConfigMap } }";
    const folder = projectFolder({ "serverless.yml": `service: shop\nfunctions:\n  far: ${far}\n` });
    await expect(startCluster({ config: join(folder, "serverless.yml") })).rejects.toThrow("WATCHBILL_KEY_FILE");
  });

  test("says what it waits for, and which keys fail", async () => {
    await cluster.apply(Site, served("b", "broken"));
    await expect(cluster.quiet({ timeout: 0 })).rejects.toThrow(
      /^(not quiet after 0 ms:|a key is failing.*)\n {2}.*site/i,
    );
    await expect(cluster.quiet()).rejects.toThrow(/a key is failing.*\n {2}site default\/b: this site is broken/);
    await cluster.quiet({ allowFailures: true });
    await cluster.delete(Site, "b");
    await cluster.quiet();
  });
});

describe("the in-memory API server", () => behavesAsAnApiServer(() => inMemory));
describe("the real API server", () => behavesAsAnApiServer(() => real));

test("both API servers agree on random applies and patches", async () => {
  expect(await randomHistories(inMemory)).toEqual(await randomHistories(real));
});

test("a cluster that is disposed of leaves no server and no file", async () => {
  await cluster[Symbol.asyncDispose]();
  for (const { hostname, port } of [real.server, new URL(cluster.natsUrl)])
    await expect(once(connect(Number(port), hostname), "connect")).rejects.toThrow("ECONNREFUSED");
  expect(existsSync(cluster.kubeconfig)).toBe(false);
  await expect(cluster.quiet()).rejects.toThrow("the cluster has been stopped");
});

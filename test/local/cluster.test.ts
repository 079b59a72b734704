import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { copyFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { connect } from "nats";
import { expect, onTestFinished, test } from "vitest";
import { startLocalCluster } from "../../infra/local/cluster.ts";
import { processesUsing, temporaryDirectory } from "./sandbox.ts";

async function start(options) {
  const cluster = await startLocalCluster({ controllers: false, ...options });
  onTestFinished(() => cluster.stop());
  return cluster;
}

function kubectl(cluster, ...args) {
  const own = [`--kubeconfig=${cluster.kubeconfig}`, `--cache-dir=${cluster.kubeconfig}-cache`];
  return execFileSync(cluster.kubectl, [...own, ...args], { encoding: "utf8" });
}

test("a second start has the same data, and the first start's kubeconfig and NATS URL still work", async () => {
  const directory = await temporaryDirectory();
  const first = await start({ directory });
  kubectl(first, "create", "configmap", "kept", "--from-literal=colour=blue");
  const before = await connect({ servers: first.natsUrl });
  await (await before.jetstream().views.kv("kept")).put("colour", "green");
  await before.close();
  const kubeconfig = join(directory, "copied-kubeconfig");
  await copyFile(first.kubeconfig, kubeconfig);
  await first.stop();
  await expect.poll(() => processesUsing(directory)).toEqual([]);

  await start({ directory });
  expect(kubectl({ ...first, kubeconfig }, "get", "configmap/kept", "-o=jsonpath={.data.colour}")).toBe("blue");
  const after = await connect({ servers: first.natsUrl });
  expect((await (await after.jetstream().views.kv("kept")).get("colour")).string()).toBe("green");
  await after.close();

  for (const secret of ["kubeconfig", "keys/tokens.csv", "keys/service-accounts.key", "keys/serving/apiserver.key"]) {
    expect((await stat(join(directory, secret))).mode & 0o777, secret).toBe(0o600);
  }
});

test("controllers run by default, and an open watch does not hold up the stop", async () => {
  const cluster = await start({ directory: await temporaryDirectory(), controllers: undefined });
  const pods = () => kubectl(cluster, "get", "pods", "-o=name");
  kubectl(cluster, "create", "deployment", "web", "--image=web");
  await expect.poll(pods).toContain("pod/web-");
  kubectl(cluster, "create", "quota", "few", "--hard=pods=5");
  await expect.poll(() => kubectl(cluster, "get", "quota/few", "-o=jsonpath={.status.used.pods}")).toBe("1");
  kubectl(cluster, "delete", "deployment", "web");
  await expect.poll(pods).toBe("");

  const watchPath = "/api/v1/namespaces?watch&resourceVersion=0";
  const watch = spawn(cluster.kubectl, [`--kubeconfig=${cluster.kubeconfig}`, "get", "--raw", watchPath]);
  onTestFinished(() => void watch.kill());
  await once(watch.stdout, "data");
  const began = performance.now();
  await cluster.stop();
  expect(performance.now() - began).toBeLessThan(5_000);
});

test("a server that dies while starting is reported with its log, and takes the others down", async () => {
  const directory = await temporaryDirectory();
  await expect(start({ directory, apiServerArgs: ["--no-such-flag"] })).rejects.toThrow(
    /kube-apiserver exited with code 1 while starting.*unknown flag: --no-such-flag/s,
  );
  await expect.poll(() => processesUsing(directory)).toEqual([]);
});

test("cancelling the start-up leaves no process", async () => {
  const directory = await temporaryDirectory();
  const cancel = new AbortController();
  const starting = start({ directory, signal: cancel.signal });
  await expect.poll(() => existsSync(join(directory, "kube-apiserver.log"))).toBe(true);
  cancel.abort(new Error("interrupted"));
  await expect(starting).rejects.toThrow("interrupted");
  await expect.poll(() => processesUsing(directory)).toEqual([]);
});

test("the servers are spared the terminal's Ctrl-C, but do not outlive a parent that gets SIGKILL", async () => {
  const directory = await temporaryDirectory();
  const program = `
    import { startLocalCluster } from "${new URL("../../dist/infra/local/cluster.js", import.meta.url)}";
    const cluster = await startLocalCluster({ directory: process.argv[1], controllers: false });
    process.on("SIGINT", () => console.log("interrupted"));
    console.log(cluster.natsUrl);`;
  const parent = spawn(process.execPath, ["--input-type=module", "--eval", program, directory], {
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => void parent.kill("SIGKILL"));
  const natsUrl = String((await once(parent.stdout, "data"))[0]).trim();
  const running = processesUsing(directory);

  process.kill(-parent.pid, "SIGINT");
  await once(parent.stdout, "data");
  await (await connect({ servers: natsUrl })).close();
  await expect(start({ directory })).rejects.toThrow(`${directory} is in use by process ${parent.pid}`);
  expect(processesUsing(directory)).toEqual(running);

  parent.kill("SIGKILL");
  await expect.poll(() => processesUsing(directory)).toEqual([]);
  expect((await start({ directory })).natsUrl).toBe(natsUrl);
});

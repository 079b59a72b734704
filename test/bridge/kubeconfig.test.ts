import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { parse, stringify } from "yaml";
import type { ApiClient } from "../../infra/kube/client.ts";
import { openApi } from "../../infra/kube/open.ts";
import { startTestCluster, type TestCluster } from "../support/cluster.ts";

const folder = mkdtempSync(join(tmpdir(), "kube config-"));
const base64Of = (name: string) => readFileSync(join(folder, name), "base64");
const CONTEXT = { contexts: [{ name: "x", context: { cluster: "c", user: "u" } }], "current-context": "x" };
let cluster: TestCluster;
let adminToken: string;

function write(name: string, content: string | Buffer, mode?: number) {
  writeFileSync(join(folder, name), content, { mode });
  return join(folder, name);
}

function kubeconfig(user: object, trust: object = { "certificate-authority": "ca.crt" }) {
  const clusters = [{ name: "c", cluster: { server: cluster.apiServerUrl, ...trust } }];
  return write("config", stringify({ ...CONTEXT, clusters, users: [{ name: "u", user }] }));
}

async function open(paths: string) {
  const api = await openApi(paths);
  onTestFinished(() => api.close());
  return api;
}

async function whoAmI(api: ApiClient) {
  const body = JSON.stringify({ apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" });
  const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
  return (await api.json<any>({ method: "POST", path, body })).status.userInfo.username;
}

/** A credential plugin that prints the file `output`, and that insists on being called as kubectl would. */
function plugin() {
  const script = `#!/bin/sh\ncase "$KUBERNETES_EXEC_INFO" in *'"interactive":false'*) cat "$FOLDER/$1";; *) exit 1;; esac\n`;
  write("plugin", script, 0o755);
  const env = [{ name: "FOLDER", value: folder }];
  return { exec: { apiVersion: "client.authentication.k8s.io/v1", command: "./plugin", args: ["output"], env } };
}

beforeAll(async () => {
  const request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=ann -keyout ann.key -out ann.crt";
  execFileSync("openssl", request.split(" "), { cwd: folder, stdio: "pipe" });
  cluster = await startTestCluster({ apiServerArgs: [`--client-ca-file=${join(folder, "ann.crt")}`] });
  const admin = parse(readFileSync(cluster.kubeconfig, "utf8"));
  adminToken = admin.users[0].user.token;
  write("ca.crt", Buffer.from(admin.clusters[0].cluster["certificate-authority-data"], "base64"));
});

afterAll(async () => {
  await cluster?.stop();
  rmSync(folder, { recursive: true });
});

test("client certificates work inline, and as files beside the kubeconfig", async () => {
  const inline = { "client-certificate-data": base64Of("ann.crt"), "client-key-data": base64Of("ann.key") };
  expect(await whoAmI(await open(kubeconfig(inline)))).toBe("ann");
  expect(await whoAmI(await open(kubeconfig({ "client-certificate": "ann.crt", "client-key": "ann.key" })))).toBe(
    "ann",
  );
});

test("the server's certificate is checked, unless the kubeconfig says otherwise", async () => {
  const user = { token: adminToken };
  await expect(whoAmI(await open(kubeconfig(user, {})))).rejects.toThrow("certificate");
  const misnamed = { "certificate-authority": "ca.crt", "tls-server-name": "another.test" };
  await expect(whoAmI(await open(kubeconfig(user, misnamed)))).rejects.toThrow("another.test");
  expect(await whoAmI(await open(kubeconfig(user, { "insecure-skip-tls-verify": true })))).toBe("admin");
});

test("of several files the first to name a thing wins, missing ones are skipped, and each has its own paths", async () => {
  mkdirSync(join(folder, "sub"));
  write("sub/token", adminToken);
  const first = write("sub/config", stringify({ users: [{ name: "u", user: { tokenFile: "token", as: "bob" } }] }));
  const paths = [join(folder, "missing"), write("empty", ""), first, kubeconfig({ token: "overruled" })];
  expect(await whoAmI(await open(paths.join(delimiter)))).toBe("bob");
});

test("W10: a token file is read again within a minute, before the old token is refused", async () => {
  await cluster.kubectl(["create", "serviceaccount", "robot"]);
  write("token", adminToken);
  const api = await open(kubeconfig({ tokenFile: "token" }));
  expect(await whoAmI(api)).toBe("admin");

  write("token", await cluster.kubectl(["create", "token", "robot"]));
  const clock = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 61_000);
  onTestFinished(() => clock.mockRestore());
  expect(await whoAmI(api)).toBe("system:serviceaccount:default:robot");
});

test("an exec plugin beside the kubeconfig can give a certificate", async () => {
  const [clientCertificateData, clientKeyData] = ["ann.crt", "ann.key"].map((name) => atob(base64Of(name)));
  write("output", JSON.stringify({ status: { clientCertificateData, clientKeyData } }));
  expect(await whoAmI(await open(kubeconfig(plugin())))).toBe("ann");
});

test("an exec plugin runs again when its token is refused before it has expired", async () => {
  const print = (token: string) =>
    write("output", JSON.stringify({ status: { token, expirationTimestamp: "2999-01-01T00:00:00Z" } }));
  print("revoked");
  const api = await open(kubeconfig(plugin()));
  await expect(whoAmI(api)).rejects.toMatchObject({ code: 401 });
  print(adminToken);
  expect(await whoAmI(api)).toBe("admin");
});

test("errors say what is wrong with a kubeconfig or plugin, and quote no token", async () => {
  await expect(open(join(folder, "missing"))).rejects.toThrow(/no kubeconfig at .*missing; set KUBECONFIG/);
  await expect(open(write("bare", stringify(CONTEXT)))).rejects.toThrow("the current context (x) names no cluster");
  await expect(open(write("broken", 'token: "hunter2\n'))).rejects.toThrow(
    /^cannot read the kubeconfig (?!.*hunter2)/s,
  );
  write("output", "hunter2");
  await expect(whoAmI(await open(kubeconfig(plugin())))).rejects.toThrow(/: the credential plugin did not print JSON$/);
});

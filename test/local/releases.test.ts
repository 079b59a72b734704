import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { createServer, type RequestListener } from "node:http";
import { connect, type AddressInfo } from "node:net";
import { basename, dirname, join } from "node:path";
import { create } from "tar";
import { expect, onTestFinished, test, vi } from "vitest";
import { ensureClusterPrograms, ensurePrograms } from "../../infra/local/programs.ts";
import type { Platform } from "../../infra/local/releases.ts";
import { temporaryDirectory, writeFiles } from "./sandbox.ts";

const LINUX: Platform = { platform: "linux", arch: "x64" };
const KUBECTL = "/dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubectl";
const NATS = "/github.com/nats-io/nats-server/releases/download/v2.10.29";
const ETCD = "/github.com/etcd-io/etcd/releases/download/v3.6.4";
const ENVTEST = "/github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v1.34.1";

type Files = Record<string, string | Buffer | RequestListener>;

const hashOf = (content: string | Buffer, algorithm = "sha256") => createHash(algorithm).update(content).digest("hex");

async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

/** Each program's content is its name. */
async function archive(folder: string, programs: string[]) {
  const cwd = await temporaryDirectory();
  await writeFiles(cwd, Object.fromEntries([...programs, "LICENSE"].map((name) => [`${folder}/${name}`, name])));
  return create({ cwd, gzip: true }, [folder]).concat();
}

async function listed(downloads: string, folder: string, programs: string[]): Promise<Files> {
  const content = await archive(folder, programs);
  const sums = `${hashOf("other")}  ${folder}.zip\n${hashOf(content)}  ${folder}.tar.gz\n`;
  return { [`${downloads}/${folder}.tar.gz`]: content, [`${downloads}/SHA256SUMS`]: sums };
}

/** A machine with no package manager, whose mirror serves these files on loopback. */
async function machineWith(files: Files) {
  const asked: string[] = [];
  const { url, server } = await listen((request, response) => {
    asked.push(request.url!);
    const file = files[request.url!];
    if (typeof file === "function") file(request, response);
    else response.writeHead(file ? 200 : 404).end(file);
  });
  const root = await temporaryDirectory();
  const env = { PATH: join(root, "bin"), WATCHBILL_CACHE: join(root, "cache"), WATCHBILL_MIRROR: `${url}/` };
  return { root, env, asked, server };
}

const contentsOf = async (paths: object) =>
  Promise.all(Object.values(paths).map((path?: string) => path && readFile(path, "utf8")));

const ARCHITECTURES = [
  ["x64", "amd64"],
  ["arm64", "arm64"],
] as const;

test.each(ARCHITECTURES)("Linux on %s gets all five programs, once", async (arch, name) => {
  const files = {
    ...(await listed(NATS, `nats-server-v2.10.29-linux-${name}`, ["nats-server"])),
    ...(await listed(ETCD, `etcd-v3.6.4-linux-${name}`, ["etcd", "etcdctl"])),
  };
  for (const program of ["kube-apiserver", "kube-controller-manager", "kubectl"]) {
    const path = `/dl.k8s.io/release/v1.34.3/bin/linux/${name}/${program}`;
    Object.assign(files, { [path]: program, [`${path}.sha256`]: hashOf(program) });
  }
  const { env, asked } = await machineWith(files);
  const options = { env, platform: { ...LINUX, arch } };
  const programs = await ensureClusterPrograms(true, options);
  expect(await contentsOf(programs)).toEqual([
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
    "nats-server",
  ]);
  expect(await readdir(dirname(programs.etcd))).toEqual(["etcd"]);
  expect(await ensureClusterPrograms(true, options)).toEqual(programs);
  expect(asked.toSorted()).toEqual(Object.keys(files).sort());
});

test.each(ARCHITECTURES)("macOS on %s has a controller manager only if one is on PATH", async (arch, name) => {
  const path = `${ENVTEST}/envtest-v1.34.1-darwin-${name}.tar.gz`;
  const content = await archive("controller-tools/envtest", ["etcd", "kube-apiserver", "kubectl"]);
  const files = {
    ...(await listed(NATS, `nats-server-v2.10.29-darwin-${name}`, ["nats-server"])),
    [path]: content,
    [`${path}.sha512`]: `${hashOf(content, "sha512")}  /${basename(path)}\n`,
  };
  const { root, env, asked } = await machineWith(files);
  const options = { env, platform: { platform: "darwin" as const, arch } };
  const programs = await ensureClusterPrograms(true, options);
  expect(await contentsOf(programs)).toEqual(["etcd", "kube-apiserver", "kubectl", "nats-server", undefined]);
  await writeFiles(root, { "bin/kube-controller-manager": "#!/bin/sh\n" });
  const manager = join(root, "bin/kube-controller-manager");
  expect(await ensureClusterPrograms(true, options)).toEqual({ ...programs, "kube-controller-manager": manager });
  expect(asked.toSorted()).toEqual(Object.keys(files).sort());
});

test("a package manager that fails gives way to the release, which may be redirected", async () => {
  const { root, env } = await machineWith({
    [KUBECTL]: (_, response) => void response.writeHead(302, { location: "/elsewhere" }).end(),
    [`${KUBECTL}.sha256`]: `${hashOf("kubectl").toUpperCase()}\r\n`,
    "/elsewhere": "kubectl",
  });
  await writeFiles(root, { "bin/conda": "#!/bin/sh\nexit 1\n" });
  expect(await contentsOf(await ensurePrograms(["kubectl"], { env, platform: LINUX }))).toEqual(["kubectl"]);
});

test.each<[string, Files]>([
  ["does not match its published checksum", { [KUBECTL]: "tampered" }],
  ["kubectl answered 404", {}],
  ["kubectl.sha256 answered 404", { [KUBECTL]: "kubectl", [`${KUBECTL}.sha256`]: "" }],
  ["holds no checksum of kubectl", { [KUBECTL]: "kubectl", [`${KUBECTL}.sha256`]: "<html>Please sign in</html>" }],
  ["is larger than", { [`${KUBECTL}.sha256`]: "0".repeat(2_000_000) }],
  [
    "broke off after",
    {
      [KUBECTL]: (_, response) =>
        void response.writeHead(200, { "content-length": 7 }).write("kub", () => response.destroy()),
    },
  ],
  [
    "redirects more than 10 times",
    { [KUBECTL]: (_, response) => void response.writeHead(307, { location: KUBECTL }).end() },
  ],
])("nothing is installed if a download %s", async (message, files) => {
  const { env } = await machineWith({ [`${KUBECTL}.sha256`]: hashOf("kubectl"), ...files });
  await expect(ensurePrograms(["kubectl"], { env, platform: LINUX })).rejects.toThrow(message);
  expect(await readdir(env.WATCHBILL_CACHE)).toEqual([]);
});

test("an archive without its program is refused", async () => {
  const { env } = await machineWith(await listed(ETCD, "etcd-v3.6.4-linux-amd64", ["etcdctl"]));
  await expect(ensurePrograms(["etcd"], { env, platform: LINUX })).rejects.toThrow("tar.gz holds no etcd.");
});

test("a slow download shows progress, and cancelling it leaves nothing", async () => {
  const { env } = await machineWith({
    [`${KUBECTL}.sha256`]: hashOf("kubectl"),
    [KUBECTL]: (_, response) => {
      const drip = setInterval(() => response.write("."), 50);
      response.writeHead(200, { "content-length": 60_000_000 }).on("close", () => clearInterval(drip));
    },
  });
  const written = vi.spyOn(process.stderr, "write");
  onTestFinished(() => written.mockRestore());
  const cancel = new AbortController();
  const installing = ensurePrograms(["kubectl"], { env, platform: LINUX, signal: cancel.signal });
  await expect.poll(() => written.mock.calls.join()).toContain("kubectl: 0 of 60 MB");
  cancel.abort(new Error("interrupted"));
  await expect(installing).rejects.toThrow("interrupted");
  expect(await readdir(env.WATCHBILL_CACHE)).toEqual([]);
});

test("proxies are used, but not for hosts in NO_PROXY", async () => {
  const { env, server } = await machineWith({ [KUBECTL]: "kubectl", [`${KUBECTL}.sha256`]: hashOf("kubectl") });
  const { port } = server.address() as AddressInfo;
  const proxy = await listen(() => {});
  const tunnels: string[] = [];
  proxy.server.on("connect", (request, socket) => {
    tunnels.push(request.url!);
    const onward = connect(port, "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    socket
      .on("error", () => {})
      .pipe(onward.on("error", () => {}))
      .pipe(socket);
  });
  const install = async (more: object) =>
    ensurePrograms(["kubectl"], {
      env: { ...env, WATCHBILL_CACHE: await temporaryDirectory(), ...more },
      platform: LINUX,
    });

  await install({ HTTP_PROXY: proxy.url, NO_PROXY: "127.0.0.1" });
  expect(tunnels).toEqual([]);
  // This mirror speaks no TLS, so the handshake through the tunnel fails.
  const secure = install({ HTTPS_PROXY: proxy.url, WATCHBILL_MIRROR: `https://127.0.0.1:${port}` });
  await expect(secure).rejects.toThrow("cannot reach");
  expect(tunnels).toEqual([`127.0.0.1:${port}`]);
  await install({ HTTP_PROXY: proxy.url });
  expect(tunnels).toHaveLength(3);
});

test("offline, with a bad mirror or on another system, the error says so", async () => {
  const { env, server } = await machineWith({});
  await once(server.close(), "close");
  await expect(ensurePrograms(["kubectl"], { env, platform: LINUX })).rejects.toThrow(
    /cannot reach 127\.0\.0\.1:\d+ \(.*ECONNREFUSED.*\); are you offline, .*\?\nFix that/,
  );
  const withPassword = { ...env, WATCHBILL_MIRROR: env.WATCHBILL_MIRROR.replace("//", "//me:hunter2@") };
  await expect(ensurePrograms(["kubectl"], { env: withPassword, platform: LINUX })).rejects.toThrow("no password");
  await expect(ensurePrograms(["kubectl"], { env, platform: { ...LINUX, arch: "s390x" } })).rejects.toThrow(
    "there is none for linux on s390x",
  );
});

test("the tests' own environment cannot reach the real hosts", () => {
  expect(process.env.WATCHBILL_MIRROR).toBeTruthy();
});

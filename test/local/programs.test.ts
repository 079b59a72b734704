import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, utimes } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cacheDirectory } from "../../infra/local/program-cache.ts";
import { ensurePrograms, findProgram } from "../../infra/local/programs.ts";
import { processesUsing, temporaryDirectory, writeFiles } from "./sandbox.ts";

const PROGRAM = "#!/bin/sh\n";

/** A machine with only the given files, so that these tests download nothing. */
async function machineWith(files) {
  const root = await temporaryDirectory();
  await writeFiles(root, files);
  const env = {
    PATH: join(root, "bin"),
    KUBEBUILDER_ASSETS: join(root, "assets"),
    WATCHBILL_CACHE: join(root, "cache"),
    WATCHBILL_MIRROR: "off",
  };
  return { root, env };
}

/** A conda client that notes its arguments, unpacks etcd, and then does as told. */
const condaClient = (afterwards = "") => `#!/bin/sh
PATH=/usr/bin:/bin
echo "$@" >> "$WATCHBILL_CACHE/../calls"
mkdir -p "$4/bin" && echo etcd > "$4/bin/etcd" && chmod +x "$4/bin/etcd"
${afterwards}
`;

test("the cache is WATCHBILL_CACHE, else under XDG_CACHE_HOME, else under the home directory", () => {
  expect(cacheDirectory({ WATCHBILL_CACHE: "/own", XDG_CACHE_HOME: "/xdg" })).toBe("/own");
  expect(cacheDirectory({ XDG_CACHE_HOME: "/xdg" })).toBe("/xdg/watchbill");
  expect(cacheDirectory({})).toBe(join(homedir(), ".cache/watchbill"));
});

test("a program is taken from KUBEBUILDER_ASSETS, else from PATH, else from the cache", async () => {
  const places = ["assets/etcd", "bin/etcd", "cache/etcd-3.4/etcd"];
  const { root, env } = await machineWith(Object.fromEntries(places.map((place) => [place, PROGRAM])));
  for (const place of places) {
    expect(await ensurePrograms(["etcd"], { env })).toEqual({ etcd: join(root, place) });
    await rm(join(root, place));
  }
  await writeFiles(root, { "bin/etcd": "not executable" });
  expect(await findProgram("etcd", env)).toBeUndefined();
});

test("one message names every program that cannot be had, and what to do", async () => {
  const { env } = await machineWith({ "bin/kubectl": PROGRAM });
  await expect(ensurePrograms(["etcd", "kubectl", "nats-server"], { env })).rejects.toThrowErrorMatchingInlineSnapshot(`
    [Error: Cannot install etcd from conda-forge: that needs micromamba, mamba or conda on PATH.
    Cannot install nats-server from Debian: that needs apt-get on PATH.
    Cannot install etcd from a release: WATCHBILL_MIRROR is off.
    Cannot install nats-server from a release: WATCHBILL_MIRROR is off.
    Fix that and try again, or put your own copies on PATH or in the directory KUBEBUILDER_ASSETS names.]
  `);
});

test.each(["micromamba", "mamba", "conda"])("%s is asked once, and only for what is lacking", async (client) => {
  const { root, env } = await machineWith({ [`bin/${client}`]: condaClient(), "bin/kubectl": PROGRAM });
  await ensurePrograms(["etcd", "kubectl"], { env });
  await ensurePrograms(["etcd", "kubectl"], { env });
  expect(await readFile(join(root, "calls"), "utf8")).toMatch(
    /^create .* --override-channels --channel conda-forge etcd=3\.4\n$/,
  );
});

test("concurrent installs both succeed", async () => {
  const { env } = await machineWith({ "bin/conda": condaClient() });
  const [one, other] = await Promise.all([ensurePrograms(["etcd"], { env }), ensurePrograms(["etcd"], { env })]);
  expect(one).toEqual(other);
  expect(await readFile(one.etcd, "utf8")).toBe("etcd\n");
  expect(await readdir(env.WATCHBILL_CACHE)).toEqual(["etcd-3.4"]);
});

test("a failed install leaves nothing in the cache", async () => {
  const { env } = await machineWith({ "bin/conda": condaClient("exit 3") });
  await expect(ensurePrograms(["etcd"], { env })).rejects.toThrow("etcd from conda-forge: conda exited with code 3");
  expect(await readdir(env.WATCHBILL_CACHE)).toEqual([]);
});

test("a cancelled install leaves neither files nor processes", async () => {
  const { root, env } = await machineWith({ "bin/conda": condaClient("sleep 600") });
  const cancel = new AbortController();
  const installing = ensurePrograms(["etcd"], { env, signal: cancel.signal });
  await expect.poll(() => existsSync(join(root, "calls"))).toBe(true);
  cancel.abort(new Error("interrupted"));
  await expect(installing).rejects.toThrow("interrupted");
  expect(await readdir(env.WATCHBILL_CACHE)).toEqual([]);
  await expect.poll(() => processesUsing(root)).toEqual([]);
});

test("what a killed install left long ago is cleared by the next", async () => {
  const { env } = await machineWith({ "bin/conda": condaClient() });
  const abandoned = join(env.WATCHBILL_CACHE, "installing-abandoned");
  await mkdir(abandoned, { recursive: true });
  await utimes(abandoned, 0, 0);
  await ensurePrograms(["etcd"], { env });
  expect(await readdir(env.WATCHBILL_CACHE)).toEqual(["etcd-3.4"]);
});

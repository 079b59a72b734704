import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { projectFolder } from "../support/project-folder.ts";
import { runCommand } from "./command.ts";

const PROJECT = "service: campus\npacks:\n  tenancy: {}\n";

/** A loopback port that was ours a moment ago, and on which nothing listens now. */
async function closedPort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

async function projectWithKubeconfig() {
  const server = `https://127.0.0.1:${await closedPort()}`;
  const kubeconfig = JSON.stringify({
    "current-context": "closed",
    contexts: [{ name: "closed", context: { cluster: "closed" } }],
    clusters: [{ name: "closed", cluster: { server } }],
  });
  return { folder: projectFolder({ "serverless.yml": PROJECT, kubeconfig }), server };
}

/** Standard error of a command that must fail cleanly. */
async function errorOf(...args: Parameters<typeof runCommand>) {
  const { code, stdout, stderr } = await runCommand(...args);
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).not.toMatch(/^\s+at /m);
  return stderr;
}

describe("a mistake in the project", () => {
  test.each(["install", "run", "status"])("gives file, line and expectation from %s", async (command) => {
    const folder = projectFolder({
      "serverless.yml": "service: shop\nfunctions:\n  a:\n    handler: a.ts\n    timeout: soon\n",
      "a.ts": "",
    });
    expect(await errorOf(folder, [command])).toMatch(
      /^error: serverless\.yml:5:14: functions\.a\.timeout: expected a number of seconds/,
    );
    expect(existsSync(join(folder, ".watchbill"))).toBe(false);
  });

  test("in a pack's settings is placed too", async () => {
    const folder = projectFolder({
      "serverless.yml": "service: shop\npacks:\n  tenancy:\n    systemNamespaces: [Kube]\n",
    });
    expect(await errorOf(folder, ["run"])).toBe(
      'error: serverless.yml:4:24: packs.tenancy.systemNamespaces[0]: expected the name of a namespace, or the start of one followed by "*"\n',
    );
  });

  test("a missing file stops dev before any server starts", async () => {
    const folder = projectFolder({});
    expect(await errorOf(folder, ["dev"])).toMatch(/^error: serverless\.yml: no such file; .*watchbill init/);
    expect(existsSync(join(folder, ".watchbill"))).toBe(false);
  });

  test("a missing file is named", async () => {
    expect(await errorOf(projectFolder({}), ["run", "--config", "other.yml"])).toMatch(/^error: other\.yml: /);
  });
});

describe("the environment", () => {
  test.each(["run", "status"])("%s asks for NATS_URL", async (command) => {
    const { folder } = await projectWithKubeconfig();
    expect(await errorOf(folder, [command], { KUBECONFIG: "kubeconfig" })).toContain("set NATS_URL");
  });

  test.each(["run", "status"])("%s says where NATS does not answer, without the password", async (command) => {
    const [{ folder }, port] = [await projectWithKubeconfig(), await closedPort()];
    const env = { KUBECONFIG: "kubeconfig", NATS_URL: `nats://admin:opensesame@127.0.0.1:${port}` };
    const stderr = await errorOf(folder, [command], env);
    expect(stderr).toContain(`cannot connect to NATS at 127.0.0.1:${port}`);
    expect(stderr).not.toContain("opensesame");
  });

  test.each(["run", "install"])("%s says where it looked for a kubeconfig", async (command) => {
    const folder = projectFolder({ "serverless.yml": PROJECT });
    expect(await errorOf(folder, [command], { KUBECONFIG: "absent" })).toContain("no kubeconfig at absent");
    expect(await errorOf(folder, [command])).toContain(`no kubeconfig at ${join(folder, "home/.kube/config")}`);
  });

  test("install says where the API server does not answer", async () => {
    const { folder, server } = await projectWithKubeconfig();
    expect(await errorOf(folder, ["install"], { KUBECONFIG: "kubeconfig" })).toContain(new URL(server).host);
  });
});

describe("flags", () => {
  test.each([
    ["instal", "Did you mean install?"],
    ["run --prot 1", "Did you mean --port?"],
    ["run --port 65536", "Expected a port number."],
    ["dev --port http", "Expected a port number."],
    ["run --roles bridge,cook", "Expected some of"],
    ["run --api-budget 0", "Expected a positive number."],
    ["run --history-max-age 30", "Expected a duration"],
    ["run --history-max-bytes 2GB", "Expected a size"],
    ["run --log-level loud", "Allowed choices are debug, info, warn, error"],
    ["status -o xml", "Allowed choices are json"],
    ["install extra", "too many arguments"],
    ["install --config", "argument missing"],
  ])("%s is refused", async (line, message) => {
    expect(await errorOf(projectFolder({}), line.split(" "))).toContain(message);
  });

  test("--help lists the commands, and --version needs no project", async () => {
    const folder = projectFolder({});
    expect(await runCommand(folder, ["--help"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/dev[^]*install[^]*run[^]*status/),
    });
    expect(await runCommand(folder, ["--version"])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^\d+\.\d+\.\d+/),
    });
  });
});

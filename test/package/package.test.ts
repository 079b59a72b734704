import { execFile, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { cp, mkdir, mkdtemp, readdir, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { list } from "tar";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { packageRoot, packageVersion } from "../../infra/project/own-package.ts";
import { filesOf } from "../docs/pages.ts";
import { processesUsing, writeFiles } from "../local/sandbox.ts";

const SLOW = { timeout: 420_000 };
const PATIENT = { timeout: 90_000, interval: 500 };
const TARBALL = `watchbill-${packageVersion}.tgz`;

const home = await realpath(await mkdtemp(join(tmpdir(), "a user-")));
const shop = join(home, "corner-shop");
afterAll(() => rm(home, { recursive: true, force: true }), 60_000);

// As in a terminal: nothing of this test run's npm and vitest, and no cluster.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(?!config_registry)|VITEST|NODE_ENV$|NODE_PATH$|NATS_URL$)/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  PATH: process.env.PATH!.replace(/[^:]*node_modules\/\.bin:/g, ""),
  KUBECONFIG: join(home, "absent"),
  KUBECACHEDIR: join(home, "kubectl-cache"),
  NODE_EXTRA_CA_CERTS: process.env.TEST_EXTRA_CA_CERTS,
  NO_COLOR: "1",
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
};

async function sh(cwd: string, command: string) {
  const running = promisify(execFile)("sh", ["-ec", command], { cwd, env, maxBuffer: Infinity });
  const { stdout } = await running.catch((error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`)));
  return stdout;
}

async function digestsIn(file: string) {
  const digests: Record<string, string> = {};
  await list({
    file,
    onReadEntry(entry) {
      if (entry.type !== "File") return;
      // The order of a union's members depends on what the compiler has seen before.
      if (/\.d\.ts(\.map)?$/.test(entry.path)) return void (digests[entry.path] = "a declaration");
      const hash = createHash("sha256");
      entry.on("data", (chunk) => hash.update(chunk)).on("end", () => (digests[entry.path] = hash.digest("hex")));
    },
  });
  return digests;
}

// Each test goes on from the one before.

test("installed from a git URL, it makes a project that holds the same package as npm pack gives", SLOW, async () => {
  const clone = join(home, "clone");
  for (const name of await readdir(packageRoot)) {
    if (!["node_modules", "dist", "test", ".watchbill", ".git"].includes(name))
      await cp(join(packageRoot, name), join(clone, name), { recursive: true });
  }
  await sh(clone, "git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm all");
  await mkdir(join(home, "tool"));
  await sh(join(home, "tool"), `echo {} > package.json && npm install 'git+file://${encodeURI(clone)}'`);
  expect(await sh(home, "tool/node_modules/.bin/watchbill init corner-shop")).toContain("cd corner-shop\n  npm start");

  await sh(packageRoot, `npm pack --ignore-scripts --pack-destination '${home}'`);
  const fromGit = await digestsIn(join(shop, "vendor", TARBALL));
  const packed = await digestsIn(join(home, TARBALL));
  // Other tests need dist/, so it was not cleared, and may also hold what earlier sources compiled to.
  expect(packed).toMatchObject(fromGit);
  expect(Object.keys(packed).filter((path) => !fromGit[path] && !path.startsWith("package/dist/"))).toEqual([]);
  expect(Object.keys(packed).filter((path) => /(?<!template\/test\/.*)\.test\.ts$/.test(path))).toEqual([]);
});

test("npm test passes in the new project, and build and render ship it", SLOW, async () => {
  expect(await sh(shop, "npm test")).toMatch(/Tests {2}\d+ passed \(\d+\)/);
  await sh(shop, "npx watchbill build");
  expect(await sh(shop, "node .watchbill/build/app/main.mjs --version")).toBe(`${packageVersion}\n`);
  const { items } = JSON.parse(await sh(shop, "npx watchbill render -o json"));
  expect(items.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual(
    expect.arrayContaining([
      "CustomResourceDefinition greetings.corner-shop.example.com",
      "Deployment fn-greeting",
      expect.stringMatching(/^ValidatingWebhookConfiguration /),
    ]),
  );
});

test("every subpath loads, and so does a pack", SLOW, async () => {
  const { exports } = JSON.parse(await readFile(join(packageRoot, "package.json"), "utf8"));
  const paths = Object.keys(exports).flatMap((path) => (path.endsWith(".json") ? [] : `watchbill${path.slice(1)}`));
  await writeFiles(shop, {
    "paths.mjs": `for (const path of ${JSON.stringify(paths)}) console.log(Object.keys(await import(path)).length > 0);`,
    "packs.yml": "service: campus\nprovider: { name: knative, image: campus }\npacks: { tenancy: {} }\n",
  });
  expect(await sh(shop, "node paths.mjs")).toBe("true\n".repeat(paths.length));
  expect(await sh(shop, "npx watchbill render --config packs.yml")).toContain("name: tenants.");
});

test("npm start runs it, errors point at its TypeScript, and the tutorial works from there", SLOW, async () => {
  const started = spawn("npm", ["start"], { cwd: shop, env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const closed = once(started, "close");
  let output = "";
  for (const stream of [started.stdout, started.stderr]) stream.on("data", (chunk) => (output += chunk));
  onTestFinished(async ({ task }) => {
    started.kill();
    await closed;
    if (task.result?.state === "fail") console.error(output);
  });
  await expect.poll(() => output, PATIENT).toContain("Ctrl-C stops everything");
  const [exports, apply, get] = output.match(/^ {2}(export|kubectl) .*/gm)!;
  const terminal = (command: string) => sh(shop, `${exports}\n${command}`);
  await terminal(apply!);
  await expect.poll(() => terminal(get!), PATIENT).toContain("Hello, world!");

  const file = join(shop, "functions/greeting.ts");
  const source = await readFile(file, "utf8");
  const line = source.slice(0, source.indexOf("const text")).split("\n").length;
  await writeFile(file, source.replace("const text", 'throw new Error("oops"); const text'));
  await expect.poll(() => output, PATIENT).toMatch(new RegExp(`oops[^]*functions/greeting\\.ts:${line}:`));

  await sh(shop, "rm functions/greeting* examples/greeting* test/greeting*");
  await writeFiles(shop, filesOf("docs/tutorial.md"));
  await expect.poll(() => terminal("kubectl apply -f examples"), PATIENT).toContain("docs");
  const directory = () => terminal("kubectl get configmap websites -o 'jsonpath={.data}'");
  await expect.poll(directory, PATIENT).toBe('{"docs":"http://docs.default.svc"}');
  await terminal("kubectl delete service docs");
  await expect
    .poll(() => terminal("npx watchbill why service/docs"), PATIENT)
    .toMatch(/docs deleted[^]*website ran[^]*docs created/);
  await terminal("kubectl delete website docs --timeout 60s");
  expect(await directory()).toBe("");

  process.kill(-started.pid!, "SIGINT");
  await closed;
  await expect.poll(() => processesUsing(shop)).toEqual([]);
});

test("the tests of the tutorial and of the Secret replicator pass in it", SLOW, async () => {
  await writeFiles(shop, filesOf("docs/secret-replicator.md"));
  expect(await sh(shop, "npm test")).toContain("Test Files  2 passed (2)");
});

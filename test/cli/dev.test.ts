import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { packageRoot } from "../../infra/project/own-package.ts";
import { COMMAND, writeProject } from "../support/replica.ts";

const OWN_KUBECONFIG = "# Not a kubeconfig that anything could connect with.\n";
const STARTED = { timeout: 60_000 };

const home = mkdtempSync(join(tmpdir(), "watchbill dev-"));
const env = { ...process.env, KUBECONFIG: join(home, "own-kubeconfig"), KUBECACHEDIR: join(home, "kubectl-cache") };

beforeAll(() => writeFileSync(env.KUBECONFIG, OWN_KUBECONFIG));
afterAll(() => rmSync(home, { recursive: true, force: true }));

function processes() {
  return execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat=,args="], { encoding: "utf8" })
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , state]) => !state!.startsWith("Z"))
    .map(([pid, parent, , ...words]) => ({ pid: Number(pid), parent: Number(parent), command: words.join(" ") }));
}

function descendantsOf(pid: number, all = processes()): typeof all {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendantsOf(child.pid, all)]);
}

/** Starts `watchbill dev` in a process group of its own, as a terminal would, and waits for its banner. */
async function startDev(config: string) {
  const args = [COMMAND, "dev", "--config", config, "--data-dir", join(home, "data")];
  const child = spawn(process.execPath, args, { env, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const exited = once(child, "exit").then(([code]) => code as number | null);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  onTestFinished(async () => void (child.kill("SIGTERM"), await exited));

  await expect.poll(() => output, STARTED).toContain("Ctrl-C stops everything");
  const [exports, ...tries] = output.match(/^ {2}(export|kubectl) .*/gm)!.map((line) => line.trim());
  return {
    pid: child.pid!,
    tries,
    forgetOutput: () => void (output = ""),
    prints: (text: string) => expect.poll(() => output).toContain(text),
    output: () => output,
    /** Runs a command in "another terminal", after the line to export. */
    shell: async (command: string) =>
      (await promisify(execFile)("sh", ["-c", `${exports}\n${command}`], { env, cwd: home })).stdout,
    pressCtrlC: () => (process.kill(-child.pid!, "SIGINT"), exited),
  };
}

const greeter = (imports: string, greeting: string) => `
  import { ConfigMap, reconciler } from "watchbill";
  ${imports}
  export default reconciler({
    for: ConfigMap,
    selector: "greet",
    async reconcile(map, ctx) {
      await ctx.patch(ConfigMap, map, { data: { greeting: ${greeting} } });
    },
  });`;

test("the package's own service: the banner's commands work, Ctrl-C leaves no process, and the data stays", async () => {
  const dev = await startDev(join(packageRoot, "serverless.yml"));
  expect(dev.tries).toEqual([expect.stringMatching(/^kubectl apply -f .*examples/), expect.stringContaining("get")]);
  await dev.shell(dev.tries[0]!);
  await expect.poll(() => dev.shell(dev.tries[1]!)).toMatch(/Established[^]*Applied/);
  expect(await dev.shell("kubectl get quota -n observatory")).toContain("cpu: 0/3500m, memory: 0/8Gi");
  expect(await dev.shell(`'${process.execPath}' '${COMMAND}' status`)).toMatch(/^Healthy[^]*watchbill\/tenant /);
  expect(dev.output()).not.toContain("ERROR");

  const started = descendantsOf(dev.pid);
  for (const name of ["etcd", "kube-apiserver", "kube-controller-manager", "nats-server", "main.js run"]) {
    expect(started.map(({ command }) => command).join("\n")).toContain(name);
  }
  expect(await dev.pressCtrlC()).toBe(0);
  await expect.poll(() => processes().filter(({ pid }) => started.some((child) => child.pid === pid))).toEqual([]);

  const again = await startDev(join(packageRoot, "serverless.yml"));
  expect(await again.shell("kubectl get tenant observatory")).toContain("Established");
  expect(await again.pressCtrlC()).toBe(0);
});

test("a user's project: reloads on save, and survives mistakes and crashes", async () => {
  const config = await writeProject(home, {
    "serverless.yml": "service: hello\nfunctions:\n  greet:\n    handler: greet.ts\n",
    "greet.ts": greeter("", '"one"'),
    "crds/.keep": "",
  });
  const save = (name: string, text: string) => (dev.forgetOutput(), writeFileSync(join(dirname(config), name), text));
  const greets = (name: string, greeting: string) =>
    expect.poll(() => dev.shell(`kubectl get configmap ${name} -o jsonpath={.data.greeting}`)).toBe(greeting);
  const create = (name: string) =>
    dev.shell(`kubectl create configmap ${name} && kubectl label configmap ${name} greet=`);

  const dev = await startDev(config);
  await create("first");
  await greets("first", "one");

  save("greet.ts", greeter("", '"two"'));
  await dev.prints("Reloading.");
  // This save comes while the last one is being loaded.
  save("greet.ts", greeter("", '"three"'));
  await greets("first", "three");

  // The mistake, and then its cure, are in a file that no working version has imported.
  save("words.ts", "export const word = ;\n");
  save("greet.ts", greeter('import { word } from "./words.ts";', "word"));
  await dev.prints("The last working code keeps running.");
  expect(dev.output()).toMatch(/words\.ts:1:\d+/);
  await create("second");
  await greets("second", "three");
  save("words.ts", 'export const word = "four";\n');
  await greets("first", "four");

  save("words.ts", 'export const word = "";\nthrow new Error("fails on import");\n');
  await dev.prints("Waiting for a change.");
  expect(dev.output()).toContain("fails on import");
  save("words.ts", 'export const word = "five";\n');
  await greets("first", "five");

  save("crds/widgets.yaml", readFileSync(join(packageRoot, "test/widget/crds/widgets.yaml"), "utf8"));
  await expect.poll(dev.output).toMatch(/Reloading\.[^]* ready /);
  expect(await dev.shell("kubectl get crd")).toContain("widgets.bench.example.com");

  process.kill(descendantsOf(dev.pid).find(({ command }) => command.includes("main.js run"))!.pid, "SIGKILL");
  await create("third");
  await greets("third", "five");

  const second = promisify(execFile)(
    process.execPath,
    [COMMAND, "dev", "--config", config, "--data-dir", join(home, "data")],
    { env },
  );
  await expect(second).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`in use by process ${dev.pid}`),
  });

  expect(await dev.pressCtrlC()).toBe(0);
  expect(readFileSync(env.KUBECONFIG, "utf8")).toBe(OWN_KUBECONFIG);
  expect(readdirSync(dirname(config))).not.toContain(".watchbill");
});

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

function kill(pid: number) {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // A replica that has been replaced ends by itself.
  }
}

/** Starts `watchbill dev` in a process group of its own, as a terminal would, and waits for its banner. */
async function startDev(config: string) {
  const args = [COMMAND, "dev", "--config", config, "--data-dir", join(home, "data")];
  const child = spawn(process.execPath, args, {
    env: { ...env, NATS_CREDS: join(home, "for-another-server") },
    detached: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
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
    prints: (text: string | RegExp) => expect.poll(() => output, STARTED).toMatch(text),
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

test(
  "the package's own service: the banner's commands work, Ctrl-C leaves no process, and the data stays",
  { timeout: 240_000 },
  async () => {
    const dev = await startDev(join(packageRoot, "serverless.yml"));
    expect(dev.tries).toEqual([expect.stringMatching(/^kubectl apply -f .*examples/), expect.stringContaining("get")]);
    await dev.shell(dev.tries[0]!);
    await expect.poll(() => dev.shell(dev.tries[1]!)).toMatch(/Established[^]*Applied/);
    expect(await dev.shell("kubectl get quota -n observatory")).toContain("cpu: 0/3500m, memory: 0/8Gi");
    expect(await dev.shell(`'${process.execPath}' '${COMMAND}' status`)).toMatch(/^Healthy[^]*watchbill\/tenant /);
    expect(dev.output()).toMatch(/ tenant {2}observatory {2}.* → .*created Namespace.* {2}done {2}\d/);
    expect(dev.output()).not.toMatch(/lacks a right|forbidden| error/);

    const started = descendantsOf(dev.pid);
    for (const name of ["etcd", "kube-apiserver", "kube-controller-manager", "nats-server", "replica-main.js"]) {
      expect(started.map(({ command }) => command).join("\n")).toContain(name);
    }
    expect(await dev.pressCtrlC()).toBe(0);
    await expect.poll(() => processes().filter(({ pid }) => started.some((child) => child.pid === pid))).toEqual([]);

    const again = await startDev(join(packageRoot, "serverless.yml"));
    expect(await again.shell("kubectl get tenant observatory")).toContain("Established");
    expect(await again.pressCtrlC()).toBe(0);
  },
);

/** Binds a role that it does not hold, for an owner whose finalizers it may not set. */
const binder = (permissions: string[]) => `
  import { ConfigMap, defineKind, reconciler, Role, RoleBinding, Secret } from "watchbill";
  const ServiceAccount = defineKind({ apiVersion: "v1", kind: "ServiceAccount" });
  export default reconciler({
    for: ConfigMap,
    selector: "greet",
    reads: [{ kind: Secret, live: true, only: [{ namespace: "default", name: "named" }] }, ServiceAccount],
    writes: [Role, RoleBinding],
    permissions: [${permissions.join()}],
    async reconcile(map, ctx) {
      if (map.metadata.name !== "first") return;
      const owner = { apiVersion: "v1", kind: "ServiceAccount", name: "default", blockOwnerDeletion: true };
      const ownerReferences = [{ ...owner, uid: (await ctx.get(ServiceAccount, "default")).metadata.uid }];
      const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" };
      const attempts = await Promise.allSettled([
        ctx.get(Secret, "other"),
        ctx.apply(RoleBinding, { metadata: { name: "bound" }, roleRef }),
        ctx.apply(Role, { metadata: { name: "wide" }, rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }),
        ctx.create(Role, { metadata: { name: "owned", ownerReferences } }),
      ]);
      console.log(attempts.map(({ status }) => status).join());
    },
  });`;

const guard = (reason: string) => `
  import { ClusterRole, ConfigMap, Secret, validator } from "watchbill";
  export default validator({
    for: [Secret, ClusterRole],
    async validate({ object }, ctx) {
      if (object.metadata.name === "curious") await ctx.get(Secret, { namespace: "default", name: "other" }, { live: true });
      ctx.deny("${reason}");
    },
  });`;

const auditor = `
  import { ConfigMap, Secret, sink } from "watchbill";
  export default sink({
    for: ConfigMap,
    reads: [Secret],
    async handle(event, ctx) {
      console.log("the sink may", await ctx.may("get", Secret), await ctx.may("patch", ConfigMap));
    },
  });`;

const CONFIG = "service: hello\nfunctions:\n  greet:\n    handler: greet.ts\n";

test(
  "a user's project: reloads on save, survives mistakes and crashes, and has only its rights",
  { timeout: 240_000 },
  async () => {
    const config = await writeProject(home, {
      "serverless.yml": `${CONFIG}    timeout: soon\n`,
      "greet.ts": "let = = 1",
      "crds/.keep": "",
    });
    const save = (name: string, text: string) => (dev.forgetOutput(), writeFileSync(join(dirname(config), name), text));
    const greets = (name: string, greeting: string) =>
      expect
        .poll(() => dev.shell(`kubectl get configmap ${name} -o jsonpath={.data.greeting}`), STARTED)
        .toBe(greeting);
    const create = (name: string) =>
      dev.shell(`kubectl create configmap ${name} && kubectl label configmap ${name} greet=`);

    const dev = await startDev(config);
    expect(dev.output()).toMatch(/serverless\.yml:5:14: .*\n.*Waiting for a change/);
    save("serverless.yml", CONFIG);
    await dev.prints(/greet\.ts:1:\d+: .*does not compile/);
    save("greet.ts", greeter("", '"one"'));
    await create("first");
    await greets("first", "one");
    await dev.prints(/^\d\d:\d\d:\d\d {2}greet {2}default\/first {2}.* → patched ConfigMap {2}done {2}[\d.]+ m?s$/m);

    save("greet.ts", greeter("", '"two"'));
    await dev.prints("Reloaded greet.");
    // This save comes while the last one is taking over.
    save("greet.ts", greeter("", '"three"'));
    await greets("first", "three");

    // The mistake, and then its cure, are in a file that no working version has imported.
    save("words.ts", "export const word = ;\n");
    save("greet.ts", greeter('import { word } from "./words.ts";', "word()"));
    await dev.prints(/words\.ts:1:\d+.*\n.*The last working code keeps running/);
    save("words.ts", 'export const word = () => "";\nthrow new Error("fails on import");\n');
    await dev.prints(/words\.ts:2:\d+.*fails on import\n.*The last working code keeps running/);
    await create("second");
    await greets("second", "three");
    save("words.ts", 'export function word() {\n  throw new Error("fails when run");\n}\n');
    await dev.prints(
      / error .*\n +fails when run\n +at word \(.*words\.ts:2:9\)\n +at reconcile \(.*greet\.ts:8:\d+\)/,
    );

    const crd = readFileSync(join(packageRoot, "test/widget/crds/widgets.yaml"), "utf8");
    save("crds/widgets.yaml", crd.replace("scope: Namespaced", "scope: Everywhere"));
    await dev.prints(/widgets\.yaml:\d+:\d+: spec\.scope: expected Namespaced or Cluster/);
    save("crds/widgets.yaml", crd);
    save("words.ts", 'export const word = () => "four";\n');
    save("binder.ts", binder([]));
    save("guard.ts", guard("not yet"));
    save("auditor.ts", auditor);
    const more = ["binder", "guard", "auditor"].map((name) => `  ${name}: { handler: ${name}.ts }\n`);
    save("serverless.yml", CONFIG + more.join(""));
    await greets("first", "four");
    expect(await dev.shell("kubectl get crd")).toContain("widgets.bench.example.com");

    await dev.prints("rejected,rejected,rejected,rejected");
    await dev.prints(
      /binder {2}lacks a right; .*Secret in .*binder\.ts: only: \[\{ namespace: "default", name: "other" \}\]/,
    );
    const advised = () => [...dev.output().matchAll(/binder\.ts: permissions: \[(.*)\]$/gm)].map(([, rule]) => rule!);
    await expect.poll(advised).toHaveLength(3);
    const permissions = advised();
    const refusalOf = (name: string) =>
      dev.shell(`kubectl create secret generic ${name} --dry-run=server 2>&1 || true`);
    await expect.poll(() => refusalOf("curious")).toContain("could not judge");
    await dev.prints(/guard {2}lacks a right; add in .*guard\.ts: reads: \[Secret\]/);

    // The advice works, although the old guard denies new ClusterRoles.
    save("binder.ts", binder(permissions));
    await dev.prints("rejected,fulfilled,fulfilled,fulfilled");
    expect(dev.output()).not.toContain("permissions:");
    await expect.poll(() => refusalOf("any")).toContain("not yet");

    // Each request meets the old code or the new.
    save("guard.ts", guard("never"));
    for (let refusal = ""; !refusal.includes("never");) {
      refusal = await refusalOf("any");
      expect(refusal).toMatch(/denied the request: (not yet|never)/);
    }
    await dev.prints(/guard {2}default\/any {2}create Secret \(dry run\) by admin {2}denied\n +never/);

    for (const { pid, command } of descendantsOf(dev.pid)) if (command.includes("replica-main.js")) kill(pid);
    await create("third");
    await greets("third", "four");
    await dev.prints("the sink may true false");
    await dev.prints(/auditor {2}default\/third {2}object created {2}delivered/);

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
  },
);

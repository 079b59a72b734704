// `npm run test:cluster [-- VITEST ARGUMENTS]`, or `-- --exec COMMAND...` to try something by hand beside the node.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packageRoot } from "../../infra/project/own-package.ts";
import { ensureNodePrograms } from "./node/programs.ts";
import { runInForeground } from "./run.ts";

const VITEST = [join(packageRoot, "node_modules/.bin/vitest"), "run", "--root", join(packageRoot, "test/cluster")];

// In namespaces of its own the node reaches nothing outside, and its pods and mounts end with us, however we end.
const ISOLATED = [
  ...["setpriv", "--pdeathsig", "KILL"],
  ...["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"],
  // Process 1 inherits containerd's shims. A shell reaps them, and Node would not.
  ...["sh", "-c", 'trap : INT; "$@"', "init"],
];

async function besideOwnNode(command: string[]) {
  await ensureNodePrograms();
  // The name is short because sockets lie below it.
  const directory = await mkdtemp(join(tmpdir(), "wb-node-"));
  const node = [process.execPath, join(import.meta.dirname, "node/main.js"), directory];
  try {
    return await runInForeground([...ISOLATED, ...node, ...command]);
  } finally {
    await rm(directory, { recursive: true, force: true, maxRetries: 5 });
  }
}

const args = process.argv.slice(2);
const command = args[0] === "--exec" ? args.slice(1) : [...VITEST, ...args];
try {
  process.exitCode = await (process.env.WATCHBILL_TEST_KUBECONFIG ? runInForeground(command) : besideOwnNode(command));
} catch (error) {
  console.error((error as Error).message);
  process.exitCode = 1;
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmod, cp, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "./fake-engine.ts";

const NOBODY = 65534;

/** Starts a real OpenSearch on loopback. It needs no plugins. */
export async function startRealEngine(program: string) {
  const folder = await mkdtemp(join(tmpdir(), "watchbill-test-"));
  await chmod(folder, 0o777);
  await cp(join(await realpath(program), "../../config"), join(folder, "config"), { recursive: true });
  await chmod(join(folder, "config"), 0o777);
  // The usual options would log into the installation.
  await writeFile(join(folder, "config/jvm.options"), "18-:-Djava.security.manager=allow\n");
  const settings = {
    "network.host": "127.0.0.1",
    "http.port": 0,
    "transport.port": 0,
    "discovery.type": "single-node",
    "node.portsfile": true,
    "cluster.routing.allocation.disk.threshold_enabled": false,
    "path.data": join(folder, "data"),
    "path.logs": join(folder, "logs"),
  };
  const child = spawn(
    program,
    Object.entries(settings).map(([name, value]) => `-E${name}=${value}`),
    {
      env: {
        ...process.env,
        OPENSEARCH_PATH_CONF: join(folder, "config"),
        OPENSEARCH_JAVA_OPTS: "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1",
      },
      stdio: ["ignore", "ignore", "inherit"],
      // It refuses to run as root.
      uid: process.getuid?.() === 0 ? NOBODY : undefined,
    },
  );
  const exited = once(child, "exit");
  let address: string | undefined;
  while (!(address = (await readFile(join(folder, "logs/http.ports"), "utf8").catch(() => "")).trim())) {
    if (child.exitCode !== null) throw new Error(`${program} ended with ${child.exitCode}`);
    await sleep(200);
  }
  const engine: Engine = async (method, target, body) => {
    const init = { method, headers: { "content-type": "application/json" }, body: body && JSON.stringify(body) };
    const response = await fetch(`http://${address}${target}`, init);
    return [response.status, await response.json()];
  };
  return { engine, close: async () => (child.kill("SIGKILL"), await exited, rm(folder, { recursive: true })) };
}

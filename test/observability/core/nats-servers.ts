import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { choosePort } from "../../../infra/local/ports.ts";
import { ensurePrograms } from "../../../infra/local/programs.ts";

/** Runs real servers on a generated configuration, with its addresses and paths moved to this machine. */
export async function startServers(parent: string, config: string, count: number) {
  const { "nats-server": program } = await ensurePrograms(["nats-server"]);
  const pods = [];
  while (pods.length < count) {
    const directory = await mkdtemp(join(parent, "nats-"));
    const ports: Record<string, number> = {};
    for (const port of ["4222", "6222", "8222"]) ports[port] = await choosePort(directory, port);
    pods.push({ directory, ports });
  }
  const routed = config.replace(/@[\w-]+-(\d+)\.[\w.-]+:6222/g, (_, pod) => `@127.0.0.1:${pods[pod]!.ports[6222]}`);
  const servers = await Promise.all(
    pods.map(async ({ directory, ports }, pod) => {
      const local = routed
        .replace(/0\.0\.0\.0:(\d+)/g, (_, port) => `127.0.0.1:${ports[port]}`)
        .replace(/\/opt\/nats\/pid|\/var\/data/g, directory);
      if (local.includes(".svc")) throw new Error("a route was not moved to loopback");
      await writeFile(join(directory, "nats.conf"), local);
      const server = spawn(program, ["-c", join(directory, "nats.conf")], {
        env: { POD_NAME: `nats-${pod}` },
        stdio: "ignore",
      });
      return { server, exited: once(server, "exit") };
    }),
  );
  return {
    address: `127.0.0.1:${pods[0]!.ports[4222]}`,
    jetStream: async (): Promise<any> => (await fetch(`http://127.0.0.1:${pods[0]!.ports[8222]}/jsz`)).json(),
    stop: () => Promise.all(servers.map(({ server, exited }) => (server.kill("SIGKILL"), exited))),
  };
}

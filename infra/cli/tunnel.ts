import { spawn } from "node:child_process";
import { once } from "node:events";
import { withCluster } from "../deploy/cluster/cluster.ts";
import { namespaceOf, PLATFORM } from "../deploy/manifests/objects.ts";
import { openTunnel } from "../deploy/tunnel.ts";
import { aborted, onAbort } from "../loops/waiting.ts";
import { STEER_COMMANDS } from "./program/operating.ts";
import { shellQuote, stopSignal } from "./terminal.ts";

export function tunnel(args: string[], { user, asService }: { user?: string; asService?: string }): Promise<void> {
  user ??= STEER_COMMANDS.some(([name]) => name === args[0]) ? "on-call" : "reader";
  const { signal } = stopSignal();
  return withCluster(async (cluster) => {
    const opened = await openTunnel(cluster, asService ? "dispatcher" : user, namespaceOf(asService ?? PLATFORM));
    try {
      if (args.length === 0) {
        for (const [name, value] of Object.entries(opened.env)) console.log(`export ${name}=${shellQuote(value)}`);
        return await aborted(signal);
      }
      const env = { ...process.env, ...opened.env };
      const child = spawn(process.execPath, [...process.argv.slice(1, 2), ...args], { env, stdio: "inherit" });
      onAbort(signal, () => child.kill());
      const [code] = (await once(child, "exit")) as [number | null];
      process.exitCode = code ?? 1;
    } finally {
      await opened.close();
    }
  });
}

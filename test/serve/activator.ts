import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { NODE_FLAGS } from "../support/replica.ts";
import { gateway, post } from "./gateway.ts";

/** Starts `serve` from a built image's files, with the environment that the image would have. */
export function startServe(main: string, env: Record<string, string>) {
  const child = spawn(process.execPath, [...NODE_FLAGS, main, "serve"], {
    env: { ...process.env, PORT: "0", ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const exited = once(child, "exit").then(([code, signal]) => (code ?? signal) as number | string);
  const url = new Promise<string>((resolve, reject) => {
    void exited.then((how) => reject(new Error(`serve ended with ${how}`)));
    createInterface(child.stdout).on("line", (line) => {
      if (line.includes('"msg":"listening"')) resolve(`http://127.0.0.1:${JSON.parse(line).port}`);
    });
  });
  return { pid: child.pid!, url, exited, end: (signal: NodeJS.Signals) => (child.kill(signal), exited) };
}

/** Stands in for Knative's activator and autoscaler: it starts replicas for the calls that wait, and stops idle ones. */
export async function startActivator(
  main: string,
  env: Record<string, string>,
  { target, most, idleMs }: { target: number; most: number; idleMs: number },
) {
  const pods = new Set<ReturnType<typeof startServe> & { busy: number; usedAt: number }>();
  /** The number of replicas, each time that it changed. */
  const sizes = [0];
  const exits: (number | string)[] = [];
  const drop = (pod: Parameters<typeof pods.add>[0]) => pods.delete(pod) && sizes.push(pods.size);

  function choose() {
    const [idlest] = [...pods].sort((a, b) => a.busy - b.busy);
    if (idlest && (idlest.busy < target || pods.size >= most)) return idlest;
    const pod = { ...startServe(main, env), busy: 0, usedAt: 0 };
    sizes.push(pods.add(pod).size);
    void pod.exited.then((how) => (exits.push(how), drop(pod)));
    return pod;
  }

  const front = await gateway(async (call) => {
    const pod = choose();
    pod.busy++;
    try {
      return await post(await pod.url, call);
    } finally {
      pod.busy--;
      pod.usedAt = Date.now();
    }
  });
  const reaper = setInterval(() => {
    for (const pod of pods)
      if (pod.busy === 0 && Date.now() - pod.usedAt > idleMs && drop(pod)) void pod.end("SIGTERM");
  }, 50);

  return {
    url: front.url,
    pods,
    sizes,
    exits,
    async close() {
      clearInterval(reaper);
      front.close();
      await Promise.all([...pods].map((pod) => pod.end("SIGKILL")));
    },
  };
}

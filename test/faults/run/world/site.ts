import { cp, rm } from "node:fs/promises";
import { choosePort } from "../../../../infra/local/ports.ts";
import type { Server } from "../../../../infra/local/server.ts";
import { startLink } from "./link.ts";

export type Site = ReturnType<typeof createSite>;

/** The folder and the ports of a run, and all that must be closed after it. */
export function createSite(directory: string) {
  const closers: (() => unknown)[] = [];
  const port = (purpose: string) => choosePort(directory, purpose);
  return {
    directory,
    port,
    onClose: (close: () => unknown) => void closers.push(close),
    async link(target: number, listenOn?: number) {
      const link = await startLink(target, listenOn);
      closers.push(link.close);
      return link;
    },
    async close() {
      for (const close of closers.splice(0).reverse()) await close();
    },
  };
}

export async function whilePaused(processes: { pid?: number }[], work: () => Promise<unknown>) {
  const pids = processes.flatMap(({ pid }) => pid ?? []);
  const signal = (name: NodeJS.Signals) => {
    for (const { pid } of processes) if (pid && pids.includes(pid)) process.kill(pid, name);
  };
  signal("SIGSTOP");
  await work().finally(() => signal("SIGCONT"));
}

type Stateful = Server & { dataDirectory: string };

/** Copies the servers' files as of one moment. The function that it returns puts them back, once the servers are down. */
export async function backUp(servers: Stateful[]) {
  const copyOf = ({ dataDirectory }: Stateful) => `${dataDirectory}-copy`;
  const copy = (from: string, to: string) => cp(from, to, { recursive: true });
  await whilePaused(servers, () => Promise.all(servers.map((server) => copy(server.dataDirectory, copyOf(server)))));
  return async () => {
    await wipe(servers);
    for (const server of servers) {
      await copy(copyOf(server), server.dataDirectory);
      await rm(copyOf(server), { recursive: true });
    }
  };
}

export async function wipe(servers: Stateful[]) {
  for (const { dataDirectory } of servers) await rm(dataDirectory, { recursive: true });
}

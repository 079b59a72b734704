import { randomInt } from "node:crypto";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { z } from "zod";

export const LOOPBACK = "127.0.0.1";

// Below the range that kernels use for outgoing connections, one of which could take a port while its server is down.
const FIRST_PORT = 15_000;
const FIRST_EPHEMERAL_PORT = 32_768;

const SavedPorts = z.record(z.string(), z.int().min(FIRST_PORT).lt(FIRST_EPHEMERAL_PORT));

/** A stopped server's port looks free, but the server may be started again. */
const handedOut = new Set<number>();

/** Returns a free loopback port: the one that this purpose had last time in this directory, if possible. */
export async function choosePort(directory: string, purpose: string): Promise<number> {
  const file = join(directory, "ports.json");
  const saved = await readSavedPorts(file);
  for (const port of Object.values(saved)) handedOut.add(port);

  const previous = saved[purpose];
  if (previous && (await isFree(previous))) return previous;
  const port = await newPort();
  await writeFile(file, JSON.stringify({ ...saved, [purpose]: port }));
  return port;
}

async function readSavedPorts(file: string): Promise<Record<string, number>> {
  try {
    return SavedPorts.parse(JSON.parse(await readFile(file, "utf8")));
  } catch {
    // A missing or damaged file costs nothing but new ports.
    return {};
  }
}

async function newPort(): Promise<number> {
  for (;;) {
    const port = randomInt(FIRST_PORT, FIRST_EPHEMERAL_PORT);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await isFree(port)) return port;
  }
}

async function isFree(port: number): Promise<boolean> {
  const listener = createServer((socket) => socket.destroy()).listen(port, LOOPBACK);
  try {
    await once(listener, "listening");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return false;
    throw error;
  }
  await once(listener.close(), "close");
  return true;
}

import { once } from "node:events";
import { promisify } from "node:util";
import ssh2, { type ServerHostKeyAlgorithm } from "ssh2";
import { isDryRun } from "watchbill";
import { fingerprintOf, type HostKey } from "./host-key.ts";

const HANDSHAKE_MS = 15_000;

export interface Machine {
  host: string;
  port: number;
  user: string;
  hostKey: HostKey;
  privateKey: string;
}

/**
 * Runs one command, and gives its exit status. `input` is asked for only once the machine has proved who it is and let
 * us in. What it prints is dropped, since its owner chooses that text, and it may repeat the input.
 */
export async function runRemotely(
  { host, port, user, hostKey, privateKey }: Machine,
  command: string,
  input: () => Promise<string>,
  signal: AbortSignal,
): Promise<number | undefined> {
  if (isDryRun()) throw new Error("a dry run does not log in to machines");
  const client = new ssh2.Client();
  let offered: string | undefined;
  const broken = new Promise<never>((_, reject) => {
    client.on("error", (error) => {
      const isImpostor = offered && offered !== hostKey.fingerprint;
      reject(isImpostor ? new Error(`its host key is ${offered}, and not the pinned one`) : error);
    });
    client.on("close", () => reject(new Error("it closed the connection")));
    signal.addEventListener("abort", () => reject(new Error("it did not finish in time")));
  });

  async function session(): Promise<number | undefined> {
    // A machine has keys of several types, and must be asked for the one that is pinned.
    const types = hostKey.type === "ssh-rsa" ? ["rsa-sha2-512", "rsa-sha2-256"] : hostKey.type && [hostKey.type];
    await new Promise<void>((resolve) =>
      client.once("ready", resolve).connect({
        host,
        port,
        username: user,
        privateKey,
        readyTimeout: HANDSHAKE_MS,
        hostVerifier: (key: Buffer) => (offered = fingerprintOf(key)) === hostKey.fingerprint,
        ...(types && { algorithms: { serverHostKey: types as ServerHostKeyAlgorithm[] } }),
      }),
    );
    const text = await input();
    const channel = await promisify<string, ssh2.ClientChannel>(client.exec.bind(client))(command);
    channel.stderr.resume();
    channel.resume().end(text);
    const [status] = (await once(channel, "close")) as unknown[];
    return typeof status === "number" ? status : undefined;
  }

  try {
    signal.throwIfAborted();
    return await Promise.race([broken, session()]);
  } finally {
    broken.catch(() => {});
    client.end().destroy();
  }
}

import { mkdir } from "node:fs/promises";
import { resolve } from "node:path";
import { lockDirectory } from "./directory-lock.ts";
import { Server, type ServerError, type ServerSpec } from "./server.ts";

export interface GroupOptions {
  /** Holds data, keys and logs. It is created if need be, and a later start finds the same data there. */
  directory: string;
  /** Cancels the start-up, which then rejects with the signal's reason. It has no effect afterwards. */
  signal?: AbortSignal;
  /** Called when a server ends after start-up, other than by its `stop()` or `kill()`. The others keep running. */
  onCrash?: (error: ServerError) => void;
}

export interface StartingGroup {
  directory: string;
  /** Aborts when the caller cancels, or when a server that was already up dies. */
  signal: AbortSignal;
  start(spec: ServerSpec): Promise<Server>;
}

export interface Stoppable {
  /** Stops the servers, last started first, and frees the directory. Calling it again does no harm. */
  stop(): Promise<void>;
}

/** Starts servers that share a directory, all or nothing: when this rejects, none of them is left running. */
export async function startGroup<Started extends object>(
  options: GroupOptions,
  startServers: (group: StartingGroup) => Promise<Started>,
): Promise<Started & Stoppable> {
  const directory = resolve(options.directory);
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const unlock = lockDirectory(directory);

  const failure = new AbortController();
  const signal = AbortSignal.any([failure.signal, ...(options.signal ? [options.signal] : [])]);
  let onCrash: GroupOptions["onCrash"] = (error) => failure.abort(error);

  const servers: Server[] = [];
  async function start(spec: ServerSpec): Promise<Server> {
    const server = new Server(spec, directory, (error) => onCrash?.(error));
    servers.push(server);
    await server.start(signal);
    return server;
  }

  let stopping: Promise<void> | undefined;
  async function stopInOrder(): Promise<void> {
    for (const server of servers.toReversed()) await server.stop();
    unlock();
  }
  const stop = (): Promise<void> => (stopping ??= stopInOrder());

  try {
    const started = await startServers({ directory, signal, start });
    signal.throwIfAborted();
    onCrash = options.onCrash;
    return { ...started, stop };
  } catch (error) {
    failure.abort(error);
    await stop();
    throw error;
  }
}

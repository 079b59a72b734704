import { unwatchFile, watchFile } from "node:fs";
import { aborted } from "../loops/waiting.ts";

const POLL_MS = 200;

/** Resolves when one of the files changes, or the signal aborts. Polling also sees editors that save by renaming. */
export async function nextChange(files: readonly string[], signal: AbortSignal): Promise<void> {
  let listener = (): void => {};
  const changed = new Promise<void>((resolve) => (listener = resolve));
  // A file that does not exist is reported once, as unchanged.
  const onStat = (now: { mtimeMs: number }, before: { mtimeMs: number }): void => {
    if (now.mtimeMs !== before.mtimeMs) listener();
  };
  for (const file of files) watchFile(file, { interval: POLL_MS }, onStat);
  await Promise.race([changed, aborted(signal)]);
  for (const file of files) unwatchFile(file, onStat);
}

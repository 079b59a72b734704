import { watch, type FSWatcher } from "node:fs";
import { Bell, pause } from "../loops/waiting.ts";

/** An editor's save is several operations, between which the file may be empty or missing. */
const SETTLE_MS = 20;
/** For folders that are not known yet, and file systems that send no notices. */
const LOOK_EVERY_MS = 1000;

/** Says when a project's files are worth another look. It watches folders, since editors save by renaming. */
export class Saves {
  readonly #watchers = new Map<string, FSWatcher>();
  readonly #noticed = new Bell();
  #hasNews = false;

  /** Watches these folders, and no others. */
  follow(folders: readonly string[]): void {
    for (const folder of this.#watchers.keys()) if (!folders.includes(folder)) this.#drop(folder);
    for (const folder of folders.filter((each) => !this.#watchers.has(each))) {
      try {
        this.#watchers.set(
          folder,
          watch(folder, () => this.nudge()).on("error", () => this.#drop(folder)),
        );
      } catch {
        // It is missing, or the system has no more watches to give. The regular look covers both.
      }
    }
  }

  nudge(): void {
    this.#hasNews = true;
    this.#noticed.ring();
  }

  /** Resolves soon after a notice, be it one that came before this call, and in any case within a second. */
  async next(signal: AbortSignal): Promise<void> {
    if (!this.#hasNews) await this.#noticed.wait(signal, LOOK_EVERY_MS);
    await pause(SETTLE_MS, signal);
    this.#hasNews = false;
  }

  #drop(folder: string): void {
    this.#watchers.get(folder)?.close();
    this.#watchers.delete(folder);
  }
}

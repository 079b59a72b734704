import { statSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { pause } from "../loops/waiting.ts";
import { findManifestFiles } from "../project/manifest-files.ts";
import type { Project } from "../project/project.ts";
import { sourceFiles } from "../project/source-files.ts";

const POLL_MS = 200;

/**
 * Notices changes to a project's files. It compares with what it last saw, so a save during a reload is not missed.
 * Polling also sees editors that save by renaming.
 */
export class Changes {
  #project: Project | undefined;
  #stamps = new Map<string, string>();
  #crdFiles = "";

  /** Follows this project's files from now on. If its code does not compile, throws and keeps to the old ones. */
  async follow(project: Project): Promise<void> {
    const [files, crdFiles] = await Promise.all([sourceFiles(project), listCrdFiles(project)]);
    this.#project = project;
    this.#stamps = new Map(files.map((file) => [file, this.#stamps.get(file) ?? stampOf(file)]));
    this.#crdFiles = crdFiles;
  }

  /** Resolves when a file has changed or a CRD file has come or gone, or when the signal aborts. */
  async next(signal: AbortSignal): Promise<void> {
    for (; ; await pause(POLL_MS, signal)) {
      const crdFiles = this.#project ? await listCrdFiles(this.#project) : "";
      if (signal.aborted) return;
      const stamps = new Map([...this.#stamps.keys()].map((file) => [file, stampOf(file)]));
      const changed = crdFiles !== this.#crdFiles || !isDeepStrictEqual(stamps, this.#stamps);
      [this.#stamps, this.#crdFiles] = [stamps, crdFiles];
      if (changed) return;
    }
  }
}

/** A folder that cannot be read counts as a change, so that the reload reports it. */
async function listCrdFiles(project: Project): Promise<string> {
  const found = await findManifestFiles(project).catch(() => []);
  return found.flatMap(({ file, onlyCrds }) => (onlyCrds ? file : [])).join("\n");
}

function stampOf(file: string): string {
  try {
    const { mtimeMs, size } = statSync(file);
    return `${mtimeMs} ${size}`;
  } catch {
    return "missing";
  }
}

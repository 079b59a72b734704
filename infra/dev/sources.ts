import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { bundleHandlers, type Bundle } from "../project/bundle.ts";
import { findManifestFiles } from "../project/manifest-files.ts";
import { readManifests, type Manifest } from "../project/manifests.ts";
import { readProject, type Project } from "../project/project.ts";

/** File times come from a coarse clock. */
const CLOCK_SLACK_MS = 50;
const UNSURE = " unsure";

/** `id` differs whenever the code or its source map does. */
export type Compiled = Bundle & { id: string };

/** A project as it is on disk, compiled. None of its code has run. */
export interface Snapshot {
  project: Project;
  bundles: Compiled[];
  manifests: Manifest[];
  /** Equal for two snapshots that would run alike. */
  content: string;
  /** Changes with each save, even of the same text. */
  saves: string;
}

type Stamps = ReadonlyMap<string, string>;

/** A value, and how the files that it was made from stood just before. */
interface Made<T> {
  value: T;
  stamps: Stamps;
}

/** Reads a project again and again, and redoes only the work whose files have changed. */
export class Sources {
  #bundles = new Map<string, Made<Compiled>>();
  #manifests: Made<Manifest[]> | undefined;
  #project: Made<Project> | undefined;

  constructor(private readonly configPath: string) {}

  /** Where a change may call for a reload, as far as is known. */
  get folders(): string[] {
    const handlers = this.#project?.value.functions.flatMap(({ handler }) => handler ?? []) ?? [];
    const made = [...this.#bundles.values(), this.#manifests].flatMap((each) => [...(each?.stamps.keys() ?? [])]);
    return [...new Set([this.configPath, ...handlers, ...made].filter(isOwn).map((file) => dirname(file)))];
  }

  /** Throws a ProjectError for a mistake. Failed work is never remembered, since its cure may lie in any file. */
  async read(): Promise<Snapshot> {
    const config = stampAll([this.configPath]);
    if (!this.#project || !holds(this.#project.stamps, config))
      this.#project = { stamps: config, value: await readProject(this.configPath) };
    const project = this.#project.value;
    const compiled = await this.#compile(project);
    const manifests = await this.#readManifests(project);
    const bundles = compiled.map(({ value }) => value);
    return {
      project,
      bundles,
      manifests: manifests.value,
      content: hash("sha256", JSON.stringify([project, bundles.map(({ id }) => id), manifests.value])),
      saves: [this.#project, manifests, ...compiled]
        .map(({ stamps }) => [...stamps.values()].join())
        .join()
        .replaceAll(UNSURE, ""),
    };
  }

  async #compile(project: Project): Promise<Made<Compiled>[]> {
    const started = Date.now();
    const tsconfig = join(project.directory, "tsconfig.json");
    const before = stampAll([tsconfig, ...[...this.#bundles.values()].flatMap(({ stamps }) => [...stamps.keys()])]);
    const handled = project.functions.filter(({ handler }) => handler);
    const stale = handled.filter(({ name, handler }) => {
      const made = this.#bundles.get(name);
      return !made || made.value.fn.handler !== handler || !holds(made.stamps, before);
    });
    for (const bundle of await bundleHandlers({ ...project, functions: stale })) {
      const stamps = new Map(
        [tsconfig, ...bundle.files].map((file) => [file, before.get(file) ?? stampOf(file, started - CLOCK_SLACK_MS)]),
      );
      this.#bundles.set(bundle.fn.name, { stamps, value: { ...bundle, id: hash("sha256", bundle.code) } });
    }
    this.#bundles = new Map(
      handled.map((fn) => {
        const { stamps, value } = this.#bundles.get(fn.name)!;
        return [fn.name, { stamps, value: { ...value, fn } }];
      }),
    );
    return [...this.#bundles.values()];
  }

  async #readManifests(project: Project): Promise<Made<Manifest[]>> {
    const stamps = stampAll((await findManifestFiles(project)).map(({ file }) => file));
    if (this.#manifests?.stamps.size === stamps.size && holds(this.#manifests.stamps, stamps)) return this.#manifests;
    return (this.#manifests = { stamps, value: await readManifests(project) });
  }
}

/** Whether a file is the user's, and not a library's. */
export function isOwn(file: string): boolean {
  return !file.split(sep).includes("node_modules");
}

function holds(then: Stamps, now: Stamps): boolean {
  return [...then].every(([file, stamp]) => now.get(file) === stamp);
}

function stampAll(files: string[]): Stamps {
  return new Map([...new Set(files)].map((file) => [file, stampOf(file)]));
}

/** A file that was written after `readAt` may have been read before that, so it gets a stamp that never holds. */
function stampOf(file: string, readAt = Infinity): string {
  try {
    const { ctimeMs, ino, size } = statSync(file);
    return `${ctimeMs} ${ino} ${size}${ctimeMs >= readAt && ctimeMs <= Date.now() + 1 ? UNSURE : ""}`;
  } catch {
    return "missing";
  }
}

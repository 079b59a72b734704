import { stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { isMapping } from "../../shared/index.ts";
import { commandsOf, type ProjectCommand } from "./commands.ts";
import { readConfigFile } from "./config-file.ts";
import { projectError, suggest, type Mistake, type Path } from "./mistakes.ts";
import { CATALOGUE } from "./own-package.ts";
import { readPacks, type Pack } from "./packs.ts";
import { choosePack, partsOf } from "./parts.ts";
import type { Provider } from "./provider-schema.ts";
import { DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_SECONDS } from "./schema-parts.ts";
import type { FunctionEntry, UrlDeclaration } from "./schema.ts";
import type { LoadedSink } from "./service.ts";
import type { DeliveryEntry } from "./sink-schema.ts";
import { urlSinksOf } from "./url-sinks.ts";
import type { YamlDocument } from "./yaml-documents.ts";

/** A function as serverless.yml describes it. It has either `handler`, an absolute path, or `url`. */
export interface ProjectFunction {
  name: string;
  /** The pack that brought it, if it is not the user's own. */
  pack: string | undefined;
  handler: string | undefined;
  url: string | undefined;
  /** Only with `url`. */
  declaration?: UrlDeclaration;
  signed?: boolean;
  enqueue?: FunctionEntry["enqueue"];
  timeoutMs: number;
  scale: { min?: number; max?: number; concurrency: number };
  /** As written, or `{}`. Only the function's code can check them. */
  settings: unknown;
  delivery?: DeliveryEntry;
}

/** A checked serverless.yml, with defaults filled in, packs spelled out and paths absolute. No code has run. */
export interface Project {
  configPath: string;
  directory: string;
  name: string;
  provider: Provider | undefined;
  namespaces: readonly string[] | undefined;
  packs: readonly { name: string; folder: string; parts: readonly string[]; settings: unknown }[];
  functions: readonly ProjectFunction[];
  /** Those that are only a URL. They are plain data. */
  sinks: readonly LoadedSink[];
  /** Its own, and not those of packs. */
  commands: readonly ProjectCommand[];
  crds: readonly string[];
  /** Places later findings in serverless.yml. */
  source: Pick<YamlDocument, "mistakeAt">;
}

/** Reads a serverless.yml, or throws a ProjectError that lists all its mistakes. */
export async function readProject(path: string, cataloguePath: string = CATALOGUE): Promise<Project> {
  const configPath = resolve(path);
  const directory = dirname(configPath);
  const { document, config, mistakes } = await readConfigFile(configPath);

  // These look at the document as written, so that their findings come with those of the schema.
  const namesPacks = entriesAt(document.value, "packs").length > 0;
  const catalogue = namesPacks ? await readPacks(resolve(cataloguePath)) : new Map<string, Pack>();
  const all = [...mistakes, ...checkPacks(document, catalogue), ...(await checkPaths(document, directory))];
  if (!config || all.length > 0) throw projectError(all);

  const packs = [...catalogue]
    .filter(([name]) => Object.hasOwn(config.packs ?? {}, name))
    .map(([name, pack]) => choosePack(name, pack, config.packs?.[name] ?? {}));
  const packed = packs.flatMap(({ name: pack, functions, settings }) =>
    [...functions].map(([name, entry]) => complete(name, { ...entry, settings }, directory, pack)),
  );
  const own = Object.entries(config.functions ?? {}).map(([name, entry]) => complete(name, entry, directory));
  return {
    configPath,
    directory,
    name: config.service,
    provider: config.provider ?? undefined,
    namespaces: config.namespaces && [...new Set(config.namespaces)],
    packs: packs.map(({ name, folder, parts, settings }) => ({ name, folder, parts, settings })),
    functions: [...packed, ...own],
    sinks: urlSinksOf(config, directory),
    commands: commandsOf(config, directory),
    crds: (config.crds ?? []).map((entry) => resolve(directory, entry)),
    source: document,
  };
}

function complete(name: string, entry: FunctionEntry, directory: string, pack?: string): ProjectFunction {
  const { owns, watches, reads, writes, finalize, version } = entry;
  return {
    name,
    pack,
    handler: entry.handler && resolve(directory, entry.handler),
    url: entry.url,
    declaration: entry.url ? { for: entry.for, owns, watches, reads, writes, finalize, version } : undefined,
    signed: entry.signed,
    enqueue: entry.enqueue,
    timeoutMs: Math.ceil((entry.timeout ?? DEFAULT_TIMEOUT_SECONDS) * 1000),
    scale: { concurrency: DEFAULT_CONCURRENCY, ...entry.scale },
    settings: entry.settings ?? {},
    delivery: entry.delivery,
  };
}

function checkPacks(document: YamlDocument, catalogue: Map<string, Pack>): Mistake[] {
  return entriesAt(document.value, "packs").flatMap(([packName, settings]) => {
    const pack = catalogue.get(packName);
    if (!pack) {
      return document.mistakeAt(
        ["packs", packName],
        `unknown pack; ${suggest(packName, [...catalogue.keys()])}`,
        "key",
      );
    }
    const message = `the pack "${packName}" has a function of this name; expected another name`;
    const switches = partsOf(pack)
      .filter((part) => !["boolean", "undefined"].includes(typeof valueAt(settings, part)))
      .map((part) => document.mistakeAt(["packs", packName, part], "expected true or false"));
    return entriesAt(document.value, "functions")
      .filter(([name]) => pack.functions.has(name))
      .map(([name]) => document.mistakeAt(["functions", name], message, "key"))
      .concat(switches);
  });
}

async function checkPaths(document: YamlDocument, directory: string): Promise<Mistake[]> {
  async function check(path: Path, written: unknown, expected: "file" | "file or folder"): Promise<Mistake[]> {
    if (typeof written !== "string") return [];
    const target = resolve(directory, written);
    const stats = await stat(target).catch(() => undefined);
    if (stats && (stats.isFile() || expected !== "file")) return [];
    return [document.mistakeAt(path, `expected a ${expected} at ${target}`)];
  }

  const crds = valueAt(document.value, "crds");
  const checks = [
    ...["functions", "commands"].flatMap((section) =>
      entriesAt(document.value, section).map(([name, entry]) =>
        check([section, name, "handler"], valueAt(entry, "handler"), "file"),
      ),
    ),
    ...(Array.isArray(crds) ? crds : []).map((entry, position) => check(["crds", position], entry, "file or folder")),
  ];
  return (await Promise.all(checks)).flat();
}

function valueAt(parent: unknown, key: string): unknown {
  return (parent as Record<string, unknown> | null | undefined)?.[key];
}

function entriesAt(parent: unknown, key: string): [string, unknown][] {
  const value = valueAt(parent, key);
  return isMapping(value) ? Object.entries(value) : [];
}

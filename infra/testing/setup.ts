import { fileURLToPath } from "node:url";
import { formatKind, type Configured, type FunctionDefinition, type Kind } from "../../shared/index.ts";
import { cronOf, type Cron } from "../dispatcher/cron.ts";
import { usesOf } from "../host/declarations.ts";
import { expand } from "../project/expand.ts";
import { manifestsAt } from "../project/manifest-files.ts";
import { readCandidates } from "../project/manifests.ts";
import { throwIfAny, type Mistake, type Path } from "../project/mistakes.ts";
import type { ProjectFunction } from "../project/project.ts";
import { DEFAULT_TIMEOUT_SECONDS } from "../project/schema-parts.ts";
import type { Service } from "../project/service.ts";
import { checkSettings } from "../project/settings.ts";
import type { AccessQuestion } from "./memory/api.ts";
import type { Crd } from "./memory/kinds.ts";
import type { Fixture } from "./objects.ts";
import type { RestOptions } from "./reports.ts";

type Entry = FunctionDefinition | Configured;

/** What a handler file exports, or several by name, which then work together. */
export type Functions = Entry | Record<string, Entry>;

export interface SimulationOptions {
  /** What exists before the functions start. Their namespaces exist too. */
  objects?: readonly Fixture[];
  /** As in serverless.yml. Several functions share them, as in a pack. */
  settings?: unknown;
  /** Where the clock starts. The default is 2030-01-01T00:00:00Z. */
  now?: Date | string;
  /** The service's name, which is part of finalizers and annotations. The default is `test`. */
  service?: string;
  /** As in serverless.yml. */
  namespaces?: readonly string[];
  /** Files or folders of CRDs, which give kinds their scope, defaults and fields. */
  crds?: readonly (string | URL)[];
  /** Custom kinds without a CRD are namespaced, except these. */
  clusterScoped?: readonly Kind[];
  /** Kinds that the API server does not serve, such as optional ones. */
  unserved?: readonly Kind[];
  /** Answers `ctx.may` and `ctx.requesterMay`. By default everything is allowed. */
  allows?(this: void, question: AccessQuestion): boolean;
}

/** All that is needed to begin a simulation, any number of times. */
export interface Setup extends Omit<SimulationOptions, "service" | "crds" | "now">, RestOptions {
  service: Service;
  crds: Crd[];
  start: number;
  /** By function. */
  crons: ReadonlyMap<string, Cron | undefined>;
}

export async function prepare(functions: Functions, options: SimulationOptions): Promise<Setup> {
  const start = new Date(options.now ?? "2030-01-01T00:00:00Z").getTime();
  if (Number.isNaN(start))
    throw new Error(`"now" must be a time such as 2030-01-01T00:00:00Z, not ${String(options.now)}`);
  const service = await serviceOf(functions, options);
  const kinds = service.functions.flatMap(({ definition }) => [...usesOf(definition).values()].map(({ kind }) => kind));
  const abroad = [...kinds, ...service.admission.flatMap(({ definition }) => definition.reads)].find((k) => k.cluster);
  if (abroad) throw new Error(`${formatKind(abroad)} is in another cluster, and a simulation has only one`);
  if (service.functions.length + service.admission.length === 0) {
    throw new Error("there is no reconciler, validator or mutator to simulate; check the function and its settings");
  }
  const crons = new Map<string, Cron | undefined>();
  for (const { name, definition } of service.functions) crons.set(name, await cronOf(definition));
  return { ...options, service, start, crons, crds: (await Promise.all((options.crds ?? []).map(readCrds))).flat() };
}

/** Checks settings and spells out `configured` entries just as loading a project does. */
async function serviceOf(functions: Functions, options: SimulationOptions): Promise<Service> {
  const { service: name = "test", namespaces, settings = {} } = options;
  const isOne = typeof functions?.type === "string";
  const named = Object.entries(isOne ? { function: functions } : (functions ?? {}));
  const source = {
    mistakeAt: (path: Path, message: string): Mistake => ({ file: "simulate", path: path.slice(1), message }),
  };
  const isTaken = named.some(([, definition]) => definition?.settings);
  const mistakes: Mistake[] = [];
  const entries = [];
  for (const [entry, definition] of named) {
    if (!definition) throw new Error(`"${entry}" is not a function; pass what its file exports as the default`);
    const given = { name: entry, settings: definition.settings || !isTaken ? settings : {} } as ProjectFunction;
    const checked = await checkSettings({ source }, given, definition);
    throwIfAny(checked.mistakes);
    const calling = { version: "", timeoutMs: DEFAULT_TIMEOUT_SECONDS * 1000, concurrency: 1 };
    entries.push({ ...calling, name: entry, entry, definition, settings: checked.value });
  }
  const expanded = expand({ functions: [], source }, entries, mistakes);
  throwIfAny(mistakes);
  return { ...expanded, name, namespaces };
}

async function readCrds(place: string | URL): Promise<Crd[]> {
  const path = place instanceof URL ? fileURLToPath(place) : place;
  const files = await manifestsAt(path);
  const documents = (await Promise.all(files.map((file) => readCandidates({ file, onlyCrds: true })))).flat();
  throwIfAny(documents.flatMap(({ mistakes }) => mistakes));
  const crds = documents.filter(({ kind }) => kind === "CustomResourceDefinition");
  if (crds.length === 0) throw new Error(`there is no CustomResourceDefinition in ${path}`);
  return crds.map(({ value }) => value as Crd);
}

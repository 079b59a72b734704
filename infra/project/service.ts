import type { AdmissionFunction, Reconciler, Sink } from "../../shared/index.ts";
import type { DeliveryEntry, SinkEntry } from "./sink-schema.ts";

/** A function whose code is imported and whose settings have passed its own schema. */
export interface LoadedFunction<Definition = Reconciler> {
  name: string;
  definition: Definition;
  /** A hash of code, settings and namespaces. When it changes, the function's keys run again. */
  version: string;
  settings: unknown;
  timeoutMs: number;
  /** Runs at a time on one replica. */
  concurrency: number;
  /** Its name in serverless.yml, which a `configured` entry shares among its functions. */
  entry?: string;
  scale?: { min?: number; max?: number };
  /** Where it listens, if it has no handler. Its definition then only says what it reacts to. */
  url?: string;
  /** False if calls to its `url` and their replies go without a signature. */
  signed?: boolean;
  /** `function`: its predicates and mappers run where it does, and not in the dispatcher. */
  enqueue?: "dispatcher" | "function";
  /** Only a sink has it. */
  delivery?: DeliveryEntry;
}

/** A sink is a function, or else has a `url`. `keyFile` is an absolute path. */
export type LoadedSink = LoadedFunction<Sink> & Partial<Pick<SinkEntry, "shape" | "format" | "keyFile">>;

/** One serverless.yml, ready to run. */
export interface Service {
  name: string;
  /** Undefined means every namespace. */
  namespaces: readonly string[] | undefined;
  functions: readonly LoadedFunction[];
  admission: readonly LoadedFunction<AdmissionFunction>[];
  sinks: readonly LoadedSink[];
}

/** Of every type. */
export function functionsOf(service: Service): LoadedFunction<unknown>[] {
  return [...service.functions, ...service.admission, ...service.sinks];
}

/** A mistake in the user's project. The message is ready to print, and needs no stack. */
export class ProjectError extends Error {
  override name = "ProjectError";
}

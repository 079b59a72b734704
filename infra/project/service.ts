import type { AdmissionFunction, Reconciler } from "../../shared/index.ts";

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
}

/** One serverless.yml, ready to run. */
export interface Service {
  name: string;
  /** Undefined means every namespace. */
  namespaces: readonly string[] | undefined;
  functions: readonly LoadedFunction[];
  admission: readonly LoadedFunction<AdmissionFunction>[];
}

/** A mistake in the user's project. The message is ready to print, and needs no stack. */
export class ProjectError extends Error {
  override name = "ProjectError";
}

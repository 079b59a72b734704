import { isApiError, TerminalError } from "../errors.ts";
import type { MergePatch, ObjectContext, StatusOf } from "../functions/context.ts";
import type { Result } from "../functions/reconciler.ts";
import type { KubeObject } from "../kinds/object.ts";
import { replacingFields } from "./merge-patch.ts";

const LONGEST_REASON = 1000;
const MOST_PATHS = 200;

/** Something that the function watches is not there yet. The key rests until its next event, and nothing is pruned. */
export class WaitingError extends TerminalError {
  override name = "WaitingError";
}

/** Where a run has brought its object. */
export interface Progress {
  state: "Ready" | "Working" | "Error";
  /** Why it is not ready: failures, then what is awaited. */
  reasons: string[];
  /** The reasons in one text, if there are any. */
  message: string | undefined;
}

/** What `withReport` adds to every status. */
export interface ReportedStatus {
  observedGeneration?: number;
  /** Fields that were set, and have no effect. */
  unsupported?: string[];
}

/** Gathers what a run has to say. It is written once, however the run ends. */
export interface RunReport<Status> {
  /** Each field given replaces the stored one whole, and undefined removes it. Other fields stay. */
  set(fields: Partial<Status>): void;
  unsupported(...paths: string[]): void;
  /** Makes the state `Working`. The run goes on, and prunes as usual. */
  waiting(reason: string): void;
  /** Makes the state `Error`. The run goes on, prunes as usual, and is not retried. */
  failed(reason: string): void;
  /** Runs a step whose failure must not stop the others. The run then ends as if it had thrown that error. */
  attempt<Value>(step: () => Value | Promise<Value>): Promise<Value | undefined>;
  /** Keeps values out of the reasons, in case a server repeats them in an error. */
  conceal(...secrets: (string | undefined)[]): void;
}

/**
 * Wraps a `reconcile`, so that each way of ending shows in the status. `describe` puts the progress in the kind's own
 * words. A WaitingError is `Working` and any other error `Error`; both are thrown on, so they decide about retries.
 *
 * @example
 * reconcile: withReport(({ state, message }) => ({ state, message }), async (site, ctx, report) => { … })
 */
export function withReport<T extends KubeObject & { status?: ReportedStatus }, Settings>(
  describe: (progress: Progress) => NoInfer<Partial<StatusOf<T>>>,
  reconcile: (object: T, ctx: ObjectContext<T, Settings>, report: RunReport<StatusOf<T>>) => Result | Promise<Result>,
): (object: T, ctx: ObjectContext<T, Settings>) => Promise<Result> {
  return async (object, ctx) => {
    const report = new Findings<StatusOf<T>>();
    const stored = structuredClone(object.status);
    const result = await report.attempt(() => reconcile(object, ctx, report));
    // A conflict is no failure: the key runs again, on newer state.
    const conflict = report.errors.find((error) => isApiError(error, 409));
    if (conflict) throw conflict;

    const paths = [...report.paths].sort().slice(0, MOST_PATHS);
    const status = {
      ...describe(report.progress()),
      ...report.fields,
      observedGeneration: object.metadata.generation,
      unsupported: paths.length > 0 ? paths : undefined,
    };
    // An error that a retry may cure goes first.
    const error = report.errors.find((thrown) => !(thrown instanceof TerminalError)) ?? report.errors[0];
    await ctx.setStatus(replacingFields(stored, status) as MergePatch<StatusOf<T>>).catch((refusal: unknown) => {
      throw error && !(error instanceof TerminalError) ? error : refusal;
    });
    // One step's wait must not cost the others their timer.
    if (error instanceof TerminalError) error.requeueAfter = result?.requeueAfter ?? error.requeueAfter;
    if (error) throw error;
    return result;
  };
}

class Findings<Status> implements RunReport<Status> {
  readonly fields: Partial<Status> = {};
  readonly paths = new Set<string>();
  readonly errors: Error[] = [];
  readonly #failures = new Set<string>();
  readonly #awaited = new Set<string>();
  readonly #secrets: string[] = [];

  set(fields: Partial<Status>): void {
    Object.assign(this.fields, fields);
  }

  unsupported(...paths: string[]): void {
    for (const path of paths) this.paths.add(path);
  }

  waiting(reason: string): void {
    this.#awaited.add(reason);
  }

  failed(reason: string): void {
    this.#failures.add(reason);
  }

  conceal(...secrets: (string | undefined)[]): void {
    this.#secrets.push(...secrets.filter((secret): secret is string => !!secret));
  }

  async attempt<Value>(step: () => Value | Promise<Value>): Promise<Value | undefined> {
    try {
      return await step();
    } catch (thrown) {
      const error = thrown instanceof Error ? thrown : new Error(String(thrown));
      this.errors.push(error);
      (error instanceof WaitingError ? this.#awaited : this.#failures).add(error.message);
      return undefined;
    }
  }

  progress(): Progress {
    // Sorted, so that steps which finish in another order cause no write.
    const reasons = [...[...this.#failures].sort(), ...[...this.#awaited].sort()].map((reason) =>
      this.#secrets.reduce((text, secret) => text.replaceAll(secret, "***"), reason).slice(0, LONGEST_REASON),
    );
    const state = this.#failures.size > 0 ? "Error" : this.#awaited.size > 0 ? "Working" : "Ready";
    return { state, reasons, message: reasons.join("; ") || undefined };
  }
}

import { compileSelector, isApiError, TerminalError, type ObjectReconciler, type Result } from "../../shared/index.ts";
import { Applier } from "./apply.ts";
import { createContext, createObjectContext, identityOf, type Parts } from "./context.ts";
import { isCollectedHere, needsFinalizer, type Declared } from "./declarations.ts";
import type { Outcome, RunRequest, RunResult } from "./protocol.ts";
import { Reader } from "./reader.ts";
import { RunScope, type Host, type Supervision } from "./scope.ts";
import { textOfThrown } from "./thrown.ts";
import { Writer } from "./writer.ts";

const LONGEST_ERROR = 2000;
const RUN_OVER = new Error("the run is over");

class DeadlineError extends Error {}

type Ending = Pick<RunResult, "outcome" | "requeueAfter" | "error">;

/** Runs a function once. It never throws, and it returns by the deadline even if the function does not. */
export async function run(fn: Declared, request: RunRequest, host: Host, supervision: Supervision): Promise<RunResult> {
  const scope = new RunScope(fn, request, host, supervision);
  const reader = new Reader(scope);
  const writer = new Writer(scope, reader);
  const parts = { scope, reader, writer, applier: new Applier(scope, reader, writer) };
  const { controller } = supervision;
  const started = performance.now();
  const timer = setTimeout(
    () => controller.abort(new DeadlineError(`the run did not finish within ${fn.timeoutMs / 1000} s`)),
    request.deadline - Date.now(),
  );

  let ending: Ending;
  let stack: string | undefined;
  try {
    ending = await new Promise<Ending>((resolve, reject) => {
      scope.signal.addEventListener("abort", () => reject(scope.signal.reason as Error), { once: true });
      scope.signal.throwIfAborted();
      invoke(parts)
        .finally(() => writer.close())
        .then(resolve, reject);
    });
  } catch (error) {
    ending = { outcome: classify(error), error: scope.mask.text(textOfThrown(error)).slice(0, LONGEST_ERROR) };
    const delay = error instanceof TerminalError ? error.requeueAfter : undefined;
    if (delay !== undefined && Number.isFinite(delay)) ending.requeueAfter = Math.max(0, delay);
    stack = error instanceof Error && !(error instanceof DeadlineError) ? error.stack : undefined;
  }
  clearTimeout(timer);
  controller.abort(RUN_OVER);

  const writes = scope.writes.map((write) => ({ ...write, body: scope.mask.touched ? undefined : write.body }));
  const { outcome } = ending;
  const level = ending.error && outcome !== "conflict" ? "error" : writes.length > 0 ? "info" : "debug";
  if (host.log.isLevelEnabled(level)) {
    const ms = Math.round(performance.now() - started);
    const details = { writes: writes.length, ms, stack: stack && scope.mask.text(stack) };
    const fields = Object.assign(identityOf(scope), ending, details);
    host.log[level](fields, ending.error ? "run failed" : "run finished");
  }
  return { reads: [...scope.reads], writes, apiCalls: scope.apiCalls, ...ending };
}

async function invoke(parts: Parts): Promise<Ending> {
  const { definition } = parts.scope.fn;
  if (definition.for) return reconcileObject(definition, parts);
  return endingOf(await definition.reconcile({ ...parts.scope.request.key }, createContext(parts)));
}

async function reconcileObject(definition: ObjectReconciler, parts: Parts): Promise<Ending> {
  const { scope, reader, writer, applier } = parts;
  const { for: kind, selector, finalizer = scope.fn.mark } = definition;
  async function read(): ReturnType<Reader["get"]> {
    const found = await reader.get(kind, scope.request.key);
    // The run may have been given up meanwhile, and the key's next one begun.
    scope.signal.throwIfAborted();
    return found;
  }
  async function release(): Promise<void> {
    const latest = await read();
    const finalizers = latest?.metadata.finalizers?.filter((name) => name !== finalizer);
    if (latest) await writer.patch(kind, latest, { metadata: { finalizers } });
  }
  let object = await read();
  if (!object) return { outcome: "gone" };
  const { uid } = object.metadata;
  const guarded = object.metadata.finalizers?.includes(finalizer);

  if (object.metadata.deletionTimestamp) {
    if (!guarded) return { outcome: "gone" };
    // A finalizer that is left over from earlier code goes too, or it would block the deletion for ever.
    const ending = endingOf(await definition.finalize?.(object, createObjectContext(parts, kind, object)));
    if (ending.requeueAfter !== undefined) return ending;
    await applier.prune(uid, isCollectedHere);
    await release();
    return { outcome: "gone" };
  }

  if (selector && !compileSelector(selector)(object.metadata.labels)) {
    if (guarded && scope.fn.definition.owns.some(isCollectedHere)) {
      await applier.prune(uid, isCollectedHere);
      // `finalize` may destroy data, so a change of labels does not call it: it still waits for the deletion.
      if (!definition.finalize) await release();
    }
    return { outcome: "gone" };
  }
  if (needsFinalizer(scope.fn.definition) && !guarded) {
    await writer.patch(kind, object, { metadata: { finalizers: [...(object.metadata.finalizers ?? []), finalizer] } });
    object = await read();
    if (!object) return { outcome: "gone" };
  }
  const ending = endingOf(await definition.reconcile(object, createObjectContext(parts, kind, object)));
  await applier.prune(uid);
  return ending;
}

function endingOf(result: Result): Ending {
  if (result === undefined || result === null) return { outcome: "done" };
  const { requeueAfter, ...rest } = result;
  const isDelay = requeueAfter === undefined || (Number.isFinite(requeueAfter) && typeof requeueAfter === "number");
  if (typeof result === "object" && !Array.isArray(result) && isDelay && Object.keys(rest).length === 0) {
    // A time that has just passed means now.
    return { outcome: "done", requeueAfter: requeueAfter === undefined ? undefined : Math.max(0, requeueAfter) };
  }
  const found = typeof result === "object" ? `an object with ${Object.keys(result).join(", ")}` : `a ${typeof result}`;
  throw new Error(`a function returns nothing, or { requeueAfter: milliseconds }; this one returned ${found}`);
}

function classify(error: unknown): Outcome {
  if (error instanceof DeadlineError) return "timeout";
  if (error instanceof TerminalError) return "terminal";
  return isApiError(error, 409) ? "conflict" : "error";
}

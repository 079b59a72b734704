import {
  isApiError,
  NameTakenError,
  replacingFields,
  type Condition,
  type KubeObject,
  type ObjectContext,
} from "watchbill";
import type { Status } from "./kinds.ts";
import { Refusal } from "./refusal.ts";

const LONGEST_MESSAGE = 1000;

export const INSUFFICIENT_QUOTA = "Insufficient quota at the parent";

type Reported = KubeObject & { status?: Status };

/** Where a reconcile has brought its object. */
export interface Outcome<Fields = object> {
  state: string;
  message: string;
  /** The value of the Ready condition. */
  ready: boolean;
  /** For the Ready condition and the Event. The default is the state. */
  reason?: string;
  conditions?: Condition[];
  /** Further fields of the status. Each is replaced whole, and removed if undefined. */
  fields?: Partial<Fields>;
}

export function failure(reason: string, message: string): Omit<Outcome, "fields"> {
  return { state: "Failure", ready: false, reason, message: [...message].slice(0, LONGEST_MESSAGE).join("") };
}

/**
 * Does the work, and puts what came of it in the status and an Event. Work that gives no outcome has no news.
 * Unforeseen errors go on, to be retried.
 */
export async function reportOn(
  object: Reported,
  ctx: ObjectContext<Reported>,
  work: () => Promise<Outcome | undefined>,
): Promise<void> {
  const { failed = 0, state, message, observedGeneration } = object.status ?? {};
  const outcome = await work().catch(async (error: unknown) => {
    // A conflict is no failure: the key simply runs again, on newer state.
    if (!(error instanceof Error) || isApiError(error, 409)) throw error;
    if (error instanceof NameTakenError) return failure("NameTaken", error.message);
    if (error instanceof Refusal) return failure(error.reason, error.message);
    // Whatever stopped the work may stop this too, and the first error says more.
    await publish(object, ctx, failure("Error", error.message), failed + 1).catch(() => {});
    throw error;
  });
  if (!outcome) return;
  if (outcome.state !== "Failure") return publish(object, ctx, outcome, 0);
  const isKnown =
    state === outcome.state && message === outcome.message && observedGeneration === object.metadata.generation;
  return publish(object, ctx, outcome, isKnown ? failed : failed + 1);
}

async function publish(
  { metadata, status }: Reported,
  ctx: ObjectContext<Reported>,
  { state, message, ready, reason = state, conditions = [], fields = {} }: Outcome,
  failed: number,
): Promise<void> {
  // The Event comes first, since once the status is written a rerun would see no news.
  if (state !== status?.state || message !== status.message) {
    await ctx.event(state === "Failure" ? "Warning" : "Normal", reason, message);
  }
  await ctx.setStatus({
    ...replacingFields(status, fields),
    state,
    message,
    failed,
    observedGeneration: metadata.generation,
    conditions: [{ type: "Ready", status: ready ? "True" : "False", reason, message }, ...conditions],
  });
}

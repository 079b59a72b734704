import { isApiError, NameTakenError, type Condition, type KubeObject, type ObjectContext } from "watchbill";
import type { Status } from "./kinds.ts";

const LONGEST_MESSAGE = 1000;

type Reported = KubeObject & { status?: Status };

/** Where a reconcile has brought its object. */
export interface Outcome {
  state: string;
  message: string;
  /** The value of the Ready condition. */
  ready: boolean;
  /** For the Ready condition and the Event. The default is the state. */
  reason?: string;
  conditions?: Condition[];
}

/** A failure that lasts until some object changes. It is reported once, and not retried. */
export class Refusal extends Error {
  override name = "Refusal";

  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

/** Does the work, and puts what came of it in the status and an Event. Unforeseen errors go on, to be retried. */
export async function reportOn(
  object: Reported,
  ctx: ObjectContext<Reported>,
  work: () => Promise<Outcome>,
): Promise<void> {
  const { failed = 0, state, message, observedGeneration } = object.status ?? {};
  let outcome: Outcome;
  try {
    outcome = await work();
  } catch (error) {
    // A conflict is no failure: the key simply runs again, on newer state.
    if (!(error instanceof Error) || isApiError(error, 409)) throw error;
    const refusal = error instanceof NameTakenError ? new Refusal("NameTaken", error.message) : error;
    if (refusal instanceof Refusal) {
      const refused = failure(refusal.reason, refusal);
      const isKnown =
        state === refused.state && message === refused.message && observedGeneration === object.metadata.generation;
      return publish(object, ctx, refused, isKnown ? failed : failed + 1);
    }
    // Whatever stopped the work may stop this too, and the first error says more.
    await publish(object, ctx, failure("Error", error), failed + 1).catch(() => {});
    throw error;
  }
  await publish(object, ctx, outcome, 0);
}

function failure(reason: string, { message }: Error): Outcome {
  return { state: "Failure", ready: false, reason, message: [...message].slice(0, LONGEST_MESSAGE).join("") };
}

async function publish(
  { metadata, status }: Reported,
  ctx: ObjectContext<Reported>,
  { state, message, ready, reason = state, conditions = [] }: Outcome,
  failed: number,
): Promise<void> {
  // The Event comes first, since once the status is written a rerun would see no news.
  if (state !== status?.state || message !== status.message) {
    await ctx.event(state === "Failure" ? "Warning" : "Normal", reason, message);
  }
  await ctx.setStatus({
    state,
    message,
    failed,
    observedGeneration: metadata.generation,
    conditions: [{ type: "Ready", status: ready ? "True" : "False", reason, message }, ...conditions],
  });
}

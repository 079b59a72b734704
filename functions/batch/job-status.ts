import type { KubeObject } from "watchbill";
import { z } from "zod";
import type { QueueStatus } from "./kinds.ts";
import { STATUS } from "./labels.ts";

const [text, time, count] = [z.string(), z.iso.datetime(), z.int().min(0)];
const outcome = z.enum(["Completed", "Failed", "Expired", "Deleted", "Requeued", "Preempted"]);

const recorded = z
  .object({
    uid: text,
    state: z.enum(["Pending", "Running", "Completed", "Failed"]),
    queuejobstate: text,
    message: text,
    canrun: z.boolean(),
    systempriority: z.number(),
    controllerfirsttimestamp: time,
    controllerfirstdispatchtimestamp: time,
    attempt: count,
    releasedAttempt: count,
    waitingFor: text,
    notBefore: time,
    dispatchedAt: time,
    ending: z.object({ outcome, reason: text, message: text }),
  })
  .partial()
  // One that seemed to be over would be told to give nothing back.
  .refine(
    ({ state, ending, attempt = 0, releasedAttempt = 0 }) =>
      attempt <= releasedAttempt || !!ending || (state !== "Completed" && state !== "Failed"),
  );

/** A Job's author can edit the annotation, or copy it from another Job. What we could not have written counts as none. */
export function jobStatusOf({ metadata }: KubeObject): QueueStatus {
  try {
    const { uid, ...status } = recorded.parse(JSON.parse(metadata.annotations?.[STATUS] ?? "{}"));
    return uid === metadata.uid ? status : {};
  } catch {
    return {};
  }
}

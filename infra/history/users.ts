import type { Operation } from "../../shared/index.ts";
import type { VerdictEvent } from "../admission/verdict-log.ts";
import { CREATED, DELETED, type ObjectEvent } from "../events/object-event.ts";
import type { HistoryLog } from "./log.ts";

/** A write follows its verdict within the API server's limit for webhooks, and clocks differ a little. */
const BEFORE_MS = 30_000;
const AFTER_MS = 1000;

/**
 * Who asked for a change, if admission functions allowed exactly one user this very step. A watch does not say, and a
 * verdict is no proof of a write, so anything less gives undefined. Writes to a subresource are never judged.
 */
export async function userOf(log: HistoryLog, objectId: string, event: ObjectEvent): Promise<string | undefined> {
  if (event.origin !== "watch") return undefined;
  const timeMs = Date.parse(event.time);
  const judgedAs = event.apiversion === "v1" && event.kind === "Secret" ? "metadata" : "whole";
  const key = `verdict.${objectId.split(".").with(4, judgedAs).join(".")}`;
  const operation = operationOf(event);
  const records = await log.within(key, { sinceMs: timeMs - BEFORE_MS, untilMs: timeMs + AFTER_MS });
  const verdicts = records
    .map((record) => record.event<VerdictEvent>().data)
    .filter((verdict) => verdict.operation === operation && !verdict.dryRun)
    .filter(
      ({ uid, resourceVersion }) =>
        operation === "CREATE" || (uid === event.uid && resourceVersion === event.previousversion),
    );
  // A user counts unless some function's last word to them was no.
  const lastWords = new Map(
    verdicts.reverse().map((one) => [`${one.service} ${one.function} ${one.user.username}`, one] as const),
  );
  const users = new Set([...lastWords.values()].map(({ user }) => user.username));
  for (const { allowed, user } of lastWords.values()) if (!allowed) users.delete(user.username);
  return users.size === 1 ? [...users][0] : undefined;
}

export function operationOf({ type, data: { object, previous } }: ObjectEvent): Operation {
  if (type === CREATED) return "CREATE";
  const beginsDeletion = !!object.metadata.deletionTimestamp && !previous?.metadata.deletionTimestamp;
  return type === DELETED || beginsDeletion ? "DELETE" : "UPDATE";
}

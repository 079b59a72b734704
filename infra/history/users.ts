import type { ManagedFieldsEntry, Operation } from "../../shared/index.ts";
import type { VerdictEvent, VerdictRecord } from "../admission/verdict-log.ts";
import { CREATED, DELETED, type ObjectEvent } from "../events/object-event.ts";
import type { FieldChange } from "./differences.ts";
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
  const records = await log.within(key, { sinceMs: timeMs - BEFORE_MS, untilMs: timeMs + AFTER_MS });
  return soleUser(event, records.map((record) => record.event<VerdictEvent>().data).reverse());
}

/** Takes the verdicts on the object's name, oldest first. */
export function soleUser(event: ObjectEvent, verdicts: VerdictRecord[]): string | undefined {
  const operation = operationOf(event);
  // An object that goes with finalizers went by the update that removed them, whoever asked again for its deletion.
  if (event.type === DELETED && event.data.object.metadata.finalizers?.length) return undefined;
  // An update can end in a deletion and a deletion in an update, so each is a rival to the other.
  const isRival = (one: VerdictRecord): boolean =>
    operation === "CREATE"
      ? one.operation === "CREATE"
      : one.uid === event.uid && one.resourceVersion === event.previousversion;
  const requestOf = (one: VerdictRecord): string => `${one.operation} ${one.user.username}`;
  const rivals = verdicts.filter((one) => !one.dryRun && isRival(one));
  // A request counts unless some function's last word on it was no.
  const lastWords = [
    ...new Map(rivals.map((one) => [`${one.service} ${one.function} ${requestOf(one)}`, one])).values(),
  ];
  const refused = new Set(lastWords.filter(({ allowed }) => !allowed).map(requestOf));
  const allowed = lastWords.filter((one) => !refused.has(requestOf(one)));
  const user = allowed.find((one) => one.operation === operation)?.user.username;
  return allowed.every((one) => one.user.username === user) ? user : undefined;
}

/** Whether a change surely came through the object itself. `changes` are those that can be seen in full. */
export function wasJudged(event: ObjectEvent, managers: ManagedFieldsEntry[], changes: FieldChange[]): boolean {
  if (managers.length > 0) return !managers.some(({ subresource }) => subresource);
  return operationOf(event) !== "UPDATE" || changes.some(({ path }) => !/^status($|[.[])/.test(path));
}

export function operationOf({ type, data: { object, previous } }: ObjectEvent): Operation {
  if (type === CREATED) return "CREATE";
  const beginsDeletion = !!object.metadata.deletionTimestamp && !previous?.metadata.deletionTimestamp;
  return type === DELETED || beginsDeletion ? "DELETE" : "UPDATE";
}

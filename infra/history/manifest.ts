import { copy, type JsonObject } from "../host/json.ts";
import { REDACTED } from "../secrets/redact.ts";
import type { Snapshot } from "./past.ts";

const SET_BY_SERVER = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "managedFields",
  "selfLink",
];
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
const JOB_UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];
/** Its value is no valid label, so no API server takes an object that has it. */
export const INCOMPLETE_LABEL = "watchbill.dev/incomplete";

interface Manifest {
  status?: unknown;
  metadata: JsonObject & { labels?: JsonObject; annotations?: JsonObject };
  spec?: { manualSelector?: boolean; selector?: unknown; template?: { metadata?: { labels?: JsonObject } } };
}

/** An object as kubectl can apply it, whether or not it still exists. One that lacks data is made unfit for that. */
export function manifestOf({ object, incomplete }: Snapshot): object {
  const { status, ...manifest } = copy(object) as unknown as Manifest;
  const { metadata, spec } = manifest;
  for (const name of SET_BY_SERVER) delete metadata[name];
  delete metadata.annotations?.[LAST_APPLIED];
  if (Object.keys(metadata.annotations ?? {}).length === 0) delete metadata.annotations;
  if (object.apiVersion === "batch/v1" && object.kind === "Job" && spec && !spec.manualSelector) {
    // The server derives these from the UID, and refuses those of another.
    delete spec.selector;
    for (const labels of [metadata.labels, spec.template?.metadata?.labels]) {
      for (const name of JOB_UID_LABELS) delete labels?.[name];
    }
  }
  // Applying it would overwrite what is left out.
  if (incomplete) metadata.labels = { ...metadata.labels, [INCOMPLETE_LABEL]: REDACTED };
  return { apiVersion: object.apiVersion, ...manifest };
}

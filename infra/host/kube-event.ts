import { isApiError, type KubeObject } from "../../shared/index.ts";
import { collectionPath, getObject, type Resource } from "../kube/resources.ts";
import { digest } from "../nats/subjects.ts";
import type { RunScope } from "./scope.ts";
import type { Writer } from "./writer.ts";

const EVENTS: Resource = { apiVersion: "v1", kind: "Event", plural: "events", namespaced: true, hasStatus: false };
const LONGEST_MESSAGE = 1024;

/** Records a Kubernetes Event, under a name that makes a repetition find the first one and write nothing. */
export async function recordEvent(
  scope: RunScope,
  writer: Writer,
  { apiVersion, kind, metadata }: KubeObject,
  { type, reason, message: unmasked }: { type: string; reason: string; message: string },
): Promise<void> {
  const { name, namespace, uid, generation } = metadata;
  const message = scope.mask.text(unmasked).slice(0, LONGEST_MESSAGE);
  const stem = /^[a-z0-9][a-z0-9-]{0,62}(?<!-)/.exec(name)?.[0] ?? "object";
  const hash = digest(JSON.stringify([scope.fn.manager, uid, generation, type, reason, message]));
  const key = { namespace: namespace ?? "default", name: `${stem}.${hash}` };
  // The look only keeps a run at rest from writing.
  const mayBeAtRest = scope.writes.length === 0 || scope.host.dryRun;
  if (mayBeAtRest && (await getObject(scope.host.api, EVENTS, key, scope.call()))) return;
  const now = new Date().toISOString();
  const event = {
    metadata: key,
    involvedObject: { apiVersion, kind, namespace, name, uid },
    type,
    reason,
    message,
    source: { component: scope.fn.manager },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await writer
    .call({ method: "POST", path: collectionPath(EVENTS, key.namespace), body: JSON.stringify(event) })
    .catch((error: unknown) => {
      if (!isApiError(error, 409)) throw error;
    });
}

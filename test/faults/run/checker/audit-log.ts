import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import type { ApiObject, Request } from "./history.ts";

/** The user agent of each Watchbill process is this and its name. */
export const PROCESS_AGENT = "process/";

const users = ["admin"];
const verbs = ["create", "update", "patch", "delete", "deletecollection"];
const widgets = { group: "faults.example.com" };

export const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    // Questions, although they are sent as creates.
    { level: "None", resources: [{ group: "authorization.k8s.io" }, { group: "authentication.k8s.io" }] },
    { level: "Request", users, verbs, resources: [widgets, { group: "", resources: ["configmaps"] }] },
    { level: "Metadata", users, verbs },
    { level: "Metadata", users, verbs: ["list"], resources: [widgets] },
  ],
};

/** Returns a function that gives the entries that have been added since its last call. */
export function followAuditLog(file: string) {
  let start = 0;
  return async (): Promise<Request[]> => {
    const added = await buffer(createReadStream(file, { start }));
    const whole = added.subarray(0, added.lastIndexOf("\n") + 1);
    start += whole.length;
    return whole.toString().split("\n").flatMap(parseEntry);
  };
}

function parseEntry(line: string): Request | [] {
  let entry: ApiObject;
  try {
    entry = JSON.parse(line);
  } catch {
    // A server that is killed can leave half a line.
    return [];
  }
  const { verb, userAgent = "", objectRef, requestObject: body, responseStatus, requestURI } = entry;
  if (requestURI.includes("dryRun=")) return [];
  const stamp = body?.status?.stamp ?? body?.data?.stamp;
  return {
    by: userAgent.startsWith(PROCESS_AGENT) ? userAgent.slice(PROCESS_AGENT.length) : undefined,
    verb,
    resource: objectRef?.resource,
    name: objectRef?.name,
    code: responseStatus?.code,
    answered: Date.parse(entry.stageTimestamp),
    stamp: stamp && JSON.parse(stamp),
    count: body?.status?.count,
  };
}

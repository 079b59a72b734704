// How a write becomes a request to the API server, and back.
import { formatKey, TerminalError } from "../../shared/index.ts";
import type { ApiRequest } from "../kube/client.ts";
import { collectionPath, objectPath, type Resource } from "../kube/resources.ts";
import type { JsonObject } from "./json.ts";
import type { WriteRecord } from "./protocol.ts";
import type { Target } from "./scope.ts";

/** No object has this version, so an apply that names it either creates one or meets a conflict. */
const MUST_BE_NEW = { resourceVersion: "1" };
const MERGE_PATCH = "application/merge-patch+json";

export interface Write {
  verb: WriteRecord["verb"];
  body: JsonObject;
  /** The version that must still be current. Only a create has none. */
  over?: { uid: string; resourceVersion: string };
  /** Makes a create a plain one, whatever the kind. */
  fieldValidation?: "Strict" | "Ignore";
}

/**
 * A plain create is cheaper than an apply, but makes us the manager of the server's defaults, which a later apply
 * would then work out anew. That is harmless only where no default depends on another field.
 */
export function createsPlainly({ apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">): boolean {
  const isCustom = /^[^/]*\.[^/]*(?<!\.k8s\.io)\//.test(apiVersion);
  return isCustom || (apiVersion === "v1" && kind === "ConfigMap");
}

export function requestFor({ served: { resource }, key }: Target, write: Write, manager: string): ApiRequest {
  const { verb, body, over, fieldValidation } = write;
  // Checks the name, too.
  const path = objectPath(resource, key);
  const preconditions = over && { uid: over.uid, resourceVersion: over.resourceVersion };
  if (over && !(over.uid && over.resourceVersion)) {
    throw new TerminalError(
      `${resource.kind} ${formatKey(key)} has no UID or resourceVersion; pass an object that was read`,
    );
  }
  if (verb === "delete") return { method: "DELETE", path, body: JSON.stringify({ ...body, preconditions }) };
  const isPlain = verb === "create" && (!!fieldValidation || createsPlainly(resource));
  const required = verb === "create" && !isPlain ? MUST_BE_NEW : preconditions;
  const text = JSON.stringify({ ...body, metadata: { ...(body.metadata as object), ...required } });
  if (isPlain) {
    const query = { fieldManager: manager, fieldValidation: fieldValidation ?? "Strict" };
    return { method: "POST", path: collectionPath(resource, key.namespace), query, body: text };
  }
  if (verb === "create" || verb === "apply") {
    const query = { fieldManager: manager, force: "true" };
    return { method: "PATCH", path, query, body: text, contentType: "application/apply-patch+yaml" };
  }
  return {
    method: "PATCH",
    path: verb === "status" && resource.hasStatus ? `${path}/status` : path,
    // Under another name, so that what a patch sets is never taken for something that `apply` should remove.
    query: { fieldManager: `${manager}/${verb}` },
    body: text,
    contentType: MERGE_PATCH,
  };
}

/** The reverse of `requestFor`, for what stands in for the API server. It leaves out the preconditions. */
export function writeOf({ method, query, body: text = "{}" }: ApiRequest): Pick<Write, "verb" | "body"> {
  const { preconditions: _, metadata: sent = {}, ...rest } = JSON.parse(text) as JsonObject;
  const { uid, resourceVersion: _version, ...metadata } = sent as JsonObject;
  const body = Object.keys(metadata).length > 0 ? { ...rest, metadata } : rest;
  if (method === "DELETE") return { verb: "delete", body };
  if (method === "POST") return { verb: "create", body };
  if (query?.force) return { verb: uid === undefined ? "create" : "apply", body };
  return { verb: query?.fieldManager?.endsWith("/status") ? "status" : "patch", body };
}

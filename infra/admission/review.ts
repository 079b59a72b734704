import { LRUCache } from "lru-cache";
import {
  defineKind,
  isMapping,
  type AdmissionRequest,
  type Key,
  type Kind,
  type KubeObject,
  type User,
} from "../../shared/index.ts";

const DEEPEST = 200;

/** One object for each kind, since its ids are remembered by that. */
const kinds = new LRUCache<string, Kind, Pick<Kind, "apiVersion" | "kind">>({
  max: 1000,
  memoMethod: (_id, _stale, { context }) => defineKind(context),
});

/** An AdmissionReview that makes no sense. The message never quotes it. */
export class MalformedReview extends Error {}

export interface Review {
  uid: string;
  kind: Kind;
  key: Key;
  /** The version that the write replaces, noted before a function can edit it. */
  replaces: { uid?: string; resourceVersion?: string };
  request: AdmissionRequest;
  /** It comes from `watchbill run --dry-run`, which must leave no trace in the audit log. */
  isRehearsal?: boolean;
}

export interface Verdict {
  /** `error`: the function could not judge, and `allowed` follows its failure policy. */
  outcome: "allowed" | "denied" | "error";
  allowed: boolean;
  message?: string;
  warnings: string[];
  patch?: { op: string; path: string }[];
}

interface WireRequest {
  uid?: unknown;
  operation?: unknown;
  namespace?: unknown;
  userInfo?: User;
  dryRun?: boolean;
  options?: { fieldManager?: unknown } | null;
  object?: unknown;
  oldObject?: unknown;
}

export function parseReview(body: string): Review {
  let review: { apiVersion?: unknown; kind?: unknown; request?: WireRequest | null } | null;
  try {
    review = JSON.parse(body) as typeof review;
  } catch {
    throw new MalformedReview("the body is not JSON");
  }
  if (review?.apiVersion !== "admission.k8s.io/v1" || review.kind !== "AdmissionReview") {
    throw new MalformedReview("expected an admission.k8s.io/v1 AdmissionReview");
  }
  const { uid, operation, namespace, userInfo: user, dryRun, object, oldObject } = review.request ?? {};
  if (typeof uid !== "string" || uid.length > 128) throw new MalformedReview("request.uid is missing");
  if (typeof user?.username !== "string") throw new MalformedReview("request.userInfo.username is missing");
  if (!Array.isArray(user.groups ?? [])) throw new MalformedReview("request.userInfo.groups is not a list");
  if (isDeeperThan(review.request, DEEPEST)) throw new MalformedReview(`the request is nested over ${DEEPEST} deep`);
  const common = { user, dryRun: dryRun === true };
  let request: AdmissionRequest;
  if (operation === "CREATE") request = { ...common, operation, object: checked(object, "object") };
  else if (operation === "DELETE") request = { ...common, operation, object: checked(oldObject, "oldObject") };
  else if (operation !== "UPDATE") throw new MalformedReview("request.operation must be CREATE, UPDATE or DELETE");
  else request = { ...common, operation, object: checked(object, "object"), previous: checked(oldObject, "oldObject") };

  const { metadata, apiVersion, kind } = request.object;
  // A request for a Namespace names that namespace as its own.
  const within = apiVersion === "v1" && kind === "Namespace" ? undefined : textOf(namespace);
  const old = operation === "CREATE" ? undefined : (request.previous ?? request.object).metadata;
  return {
    uid,
    kind: kindOf(apiVersion, kind),
    key: { namespace: within, name: textOf(metadata.name) ?? "" },
    replaces: { uid: textOf(old?.uid), resourceVersion: textOf(old?.resourceVersion) },
    isRehearsal: common.dryRun && !!textOf(review.request?.options?.fieldManager)?.startsWith("watchbill/"),
    request,
  };
}

function textOf(value: unknown): string | undefined {
  if (value && typeof value !== "string") throw new MalformedReview("a name, UID or resourceVersion is not text");
  return (value as string | undefined) || undefined;
}

function kindOf(apiVersion: string, kind: string): Kind {
  try {
    return kinds.memo(`${apiVersion} ${kind}`, { context: { apiVersion, kind } });
  } catch {
    throw new MalformedReview("the object's apiVersion or kind is malformed");
  }
}

function checked(value: unknown, field: string): KubeObject {
  const { apiVersion, kind, metadata } = isMapping(value) ? value : ({} as Record<string, unknown>);
  if (typeof apiVersion !== "string" || typeof kind !== "string" || !isMapping(metadata)) {
    throw new MalformedReview(`request.${field} is not a Kubernetes object`);
  }
  return value as KubeObject;
}

function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (depth === 0) return true;
  for (const name in value) if (isDeeperThan(value[name as never], depth - 1)) return true;
  return false;
}

export function formatResponse(uid: string, { outcome, allowed, message, warnings, patch }: Verdict): string {
  const refusal =
    outcome === "error" ? { code: 503, reason: "ServiceUnavailable" } : { code: 403, reason: "Forbidden" };
  const response = {
    uid,
    allowed,
    status: allowed ? undefined : { ...refusal, message },
    // The API server drops a warning that holds a control character.
    warnings: warnings.map((warning) => warning.replace(/\p{Cc}+/gu, " ")),
    ...(patch?.length && { patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(patch)).toString("base64") }),
  };
  return JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response });
}

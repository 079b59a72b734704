import jsonPatch from "fast-json-patch";
import {
  formatKey,
  formatKind,
  isMapping,
  type AdmissionContext,
  type AdmissionFunction,
  type Kind,
  type ReadContext,
} from "../../shared/index.ts";
import { kindsOf } from "../host/declarations.ts";
import { asJson, copy } from "../host/json.ts";
import { actingAs } from "../kube/acting.ts";
import type { Inquirer } from "../kube/inquiries.ts";
import { createController, onAbort } from "../loops/waiting.ts";
import type { LoadedFunction, Service } from "../project/service.ts";
import type { CacheViews } from "../reading/cache-views.ts";
import { createReadContext } from "../reading/reads.ts";
import { maskedLog } from "../secrets/log.ts";
import type { Mask } from "../secrets/mask.ts";
import { REDACTED, secretValues } from "../secrets/redact.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import type { RequestMask } from "./request-mask.ts";
import type { Review, Verdict } from "./review.ts";

const OVER = new Error("the call is over");

export interface Court<Cache = CacheViews> {
  service: Service;
  inquirer: Inquirer;
  cache: Cache;
  telemetry: Telemetry;
}

export type Admitter = LoadedFunction<AdmissionFunction>;

/** Calls into a function with a context for reading, and rejects at the deadline even if the function hangs. */
export async function withReads<T>(
  { service, inquirer, cache, telemetry }: Court,
  { name, definition, settings }: Admitter,
  { timeoutMs, mask, identity, stop }: { timeoutMs: number; mask: Mask; identity?: object; stop?: AbortSignal },
  call: (ctx: ReadContext) => T | Promise<T>,
): Promise<T> {
  const controller = createController();
  const ctx = createReadContext({
    inquirer: actingAs(name, inquirer),
    cache,
    declared: definition.plan ? undefined : new Set(kindsOf(definition).map(formatKind)),
    namespaces: service.namespaces,
    settings,
    log: maskedLog(telemetry.log, mask, () => ({ function: name, ...identity })),
    mask,
    signal: controller.signal,
  });
  let timer: NodeJS.Timeout | undefined;
  let unlink: (() => void) | undefined;
  try {
    return await new Promise<T>((resolve, reject) => {
      timer = setTimeout(() => reject(new Error(`no answer within ${timeoutMs / 1000} s`)), timeoutMs);
      unlink = stop && onAbort(stop, () => reject(OVER));
      Promise.resolve(call(ctx)).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
    unlink?.();
    controller.abort(OVER);
  }
}

/** Asks a function for its verdict. It never throws. `mask` learns the secrets that the verdict might repeat. */
export async function judge(
  court: Court,
  fn: Admitter,
  { uid, kind, key, request }: Review,
  { failOpen, timeoutMs, mask }: { failOpen: boolean; timeoutMs: number; mask: RequestMask },
): Promise<Verdict> {
  const { object, previous, user, operation } = request;
  const reasons: string[] = [];
  const warnings = new Set<string>();
  const identity = { key: formatKey(key), run: uid };
  try {
    const secret = secretPathsOf(court, fn, kind);
    if (previous) mask.learn(secretValues(previous, secret));
    if (secret.length > 0) mask.follow(() => secretValues(request.object, secret));
    // The API server fills this in only after the mutators.
    if (key.namespace) object.metadata.namespace = key.namespace;
    const original = fn.definition.type === "mutator" && operation !== "DELETE" ? copy(object) : undefined;

    const returned: unknown = await withReads(court, fn, { timeoutMs, mask, identity }, (reads) => {
      const ctx: AdmissionContext = Object.assign(reads, {
        deny: (reason: string) => void reasons.push(String(reason)),
        warn: (warning: string) => void warnings.add(String(warning)),
        requesterMay: (verb: string, kind: Kind, where = {}) =>
          actingAs(fn.name, court.inquirer).may(user, verb, kind, where, reads.signal),
      });
      return fn.definition.judge(request, ctx);
    });
    // `return false` or `return { allowed: false }` must not pass for consent.
    if (returned !== undefined)
      throw new Error("an admission function returns nothing: it calls ctx.deny or edits the object");
    if (reasons.length === 0) {
      const patch = original && patchBetween(original, request.object);
      return { outcome: "allowed", allowed: true, warnings: [...warnings], patch };
    }
  } catch (error) {
    const failed = failedVerdict(fn, mask.text(describeThrown(error)), failOpen);
    const stack = error instanceof Error && error.stack ? mask.text(String(error.stack)) : undefined;
    court.telemetry.log.error({ function: fn.name, ...identity, error: failed.message, stack }, "admission failed");
    // A reason that was already found stands.
    if (reasons.length === 0) return { ...failed, warnings: [...warnings, ...failed.warnings] };
  }
  return { outcome: "denied", allowed: false, message: reasons.join("; "), warnings: [...warnings] };
}

export function failedVerdict({ name }: Admitter, reason: string, failOpen: boolean): Verdict {
  const message = `${name} could not judge this request; try again: ${reason}`;
  return { outcome: "error", allowed: failOpen, message, warnings: failOpen ? [message] : [] };
}

function patchBetween(original: object, edited: unknown): Verdict["patch"] {
  if (!isMapping(edited)) throw new Error("request.object is no longer an object");
  const patch = jsonPatch.compare(original, asJson(edited));
  if (JSON.stringify(patch).includes(REDACTED)) throw new Error("the change holds redacted data; read it live");
  return patch;
}

/** The requester sees this, so a value that is no message is not spelled out. */
export function describeThrown(thrown: unknown): string {
  const message = thrown instanceof Error ? thrown.message : thrown;
  return typeof message === "string" ? message : "it threw something that is not an Error";
}

/** Those that the kind always has, those that this function declares, and those that other services do. */
function secretPathsOf({ cache }: Court, { definition }: Admitter, kind: Kind): string[] {
  const declared = definition.hooks.filter((hook) => formatKind(hook.kind) === formatKind(kind));
  return [...kind.secret, ...declared.flatMap((hook) => hook.kind.secret), ...cache.secretPaths(kind)];
}

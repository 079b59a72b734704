import { defineKind, validator, type AdmissionFunction, type KubeObject } from "watchbill";
import { annotationOf } from "../entries.ts";
import type { Settings } from "../settings.ts";
import { mayChooseOwners, ruleFor } from "./requests.ts";

/** Refuses an update that bears on whether an object is collected, unless the requester may delete the object. */
export function guard(settings: Settings): AdmissionFunction {
  return validator({
    for: settings.collect.map((rule) => defineKind(rule)),
    operations: ["UPDATE"],
    // What slips past in an outage gets no seal, so the outage need not stop every write to these kinds.
    failurePolicy: settings.trustUnsealed ? "Fail" : "Ignore",
    async validate(request, ctx) {
      if (request.operation !== "UPDATE") return;
      const rule = ruleFor(request, settings);
      const change = guardedChange(rule.annotation, request.previous, request.object);
      if (change && !(await mayChooseOwners(request, ctx, rule))) {
        ctx.deny(`${change} requires the right to delete this ${rule.kind}, since it decides when that is collected`);
      }
    },
  });
}

function guardedChange(key: string, previous: KubeObject, object: KubeObject): string | undefined {
  const owners = annotationOf(object, key) ?? "";
  if (owners !== (annotationOf(previous, key) ?? "")) return `changing the annotation ${key}`;
  // A native owner may be all that keeps an object whose other owners are gone.
  const kept = new Set(nativeOwnersOf(object));
  if (owners && !nativeOwnersOf(previous).every((owner) => kept.has(owner))) return "removing an owner reference";
  return undefined;
}

function nativeOwnersOf({ metadata: { ownerReferences = [] } }: KubeObject): string[] {
  return ownerReferences.map(({ apiVersion, kind, name, uid }) => JSON.stringify([apiVersion, kind, name, uid]));
}

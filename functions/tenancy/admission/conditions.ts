import type { AdmissionContext } from "watchbill";
import { orRefusal, Refusal } from "../refusal.ts";

// The API server evaluates these itself, so what they exempt costs no call, and passes while the webhook is down.

const may = (verb: string): string =>
  `authorizer.group(request.resource.group).resource(request.resource.resource).check(${verb}).allowed()`;

/**
 * An administrator has the right for all objects of the kind, in all namespaces. So do Kubernetes' controllers and the
 * pack's functions, and no tenant's user does.
 */
export const NOT_AN_ADMINISTRATOR = {
  name: "not-an-administrator",
  expression: `!(request.operation == "UPDATE" ? ${may('"patch"')} || ${may('"update"')} : ${may("request.operation.lowerAscii()")})`,
};

/** For kinds that anyone who may create them may create everywhere. */
export const MAY_NOT_EDIT_ALL = { name: "may-not-edit-all", expression: `!(${may('"patch"')} || ${may('"update"')})` };

export const NEW_SPEC = { name: "new-spec", expression: "oldObject == null || object.spec != oldObject.spec" };

/** Denies with the words of each check that refuses. They are the same checks that the reconcilers make. */
export function denyUnless(ctx: AdmissionContext, ...checks: (() => unknown)[]): void {
  for (const result of checks.map(orRefusal)) if (result instanceof Refusal) ctx.deny(result.message);
}

import type { Access, FunctionDefinition } from "../../shared/index.ts";
import type { Member } from "../deploy/members.ts";
import type { Grant, Rule } from "../deploy/rights/grants.ts";
import { groupOf, type KindTable } from "../deploy/rights/kind-table.ts";
import { addressOf } from "../kube/address.ts";
import type { ApiRequest } from "../kube/client.ts";
import { formatPlace } from "../project/mistakes.ts";
import type { Project } from "../project/project.ts";

/** The message of a log line whose `advice` says what to add. */
export const MISSING_RIGHT = "a right is missing";

const RBAC = "rbac.authorization.k8s.io";
const ESCALATION = "is attempting to grant RBAC permissions not currently held";

export interface Setting {
  project: Pick<Project, "configPath" | "functions">;
  kinds: KindTable;
}

/** The right whose lack the authorizer has named. Undefined for any other refusal, such as a quota's. */
export function refusedGrant(message: string, { path, body }: ApiRequest): Grant | undefined {
  const found = /is forbidden: User "[^"]*" cannot (\w+) resource "([^"]+)" in API group "([^"]*)"/.exec(message);
  if (!found || message.startsWith("admission webhook")) return undefined;
  const [, verb = "", resource = "", group = ""] = found;
  const { namespace, name = sent(body).metadata?.name } = addressOf(path) ?? {};
  return { namespace, group, resource, verb, name };
}

/** For a role or binding that would grant more than its writer holds: the least that lets it through. */
export function rulesToAdd(message: string, { path, body }: ApiRequest): Rule[] {
  if (!message.includes(ESCALATION)) return [];
  const { roleRef } = sent(body);
  if (roleRef) {
    const resources = [`${roleRef.kind.toLowerCase()}s`];
    return [{ apiGroups: [RBAC], resources, resourceNames: [roleRef.name], verbs: ["bind"] }];
  }
  // Each line is a rule, such as {APIGroups:[""], Resources:["pods"], Verbs:["get" "list"]}
  const rules = (message.match(/^\{.*\}/gm) ?? []).map((line) => {
    const list = (field: string): string[] =>
      (new RegExp(`[{ ]${field}:\\[(.*?)\\]`).exec(line)?.[1]?.match(/"[^"]*"/g) ?? []).map((word) =>
        word.slice(1, -1),
      );
    const resourceNames = list("ResourceNames");
    const names = resourceNames.length > 0 && { resourceNames };
    return { apiGroups: list("APIGroups"), resources: list("Resources"), ...names, verbs: list("Verbs") };
  });
  // `permissions` cannot name a URL.
  if (rules.length > 0 && rules.every(({ resources }) => resources.length > 0)) return rules;
  const { plural = "" } = addressOf(path) ?? {};
  const verbs = [plural.endsWith("bindings") ? "bind" : "escalate"];
  return [{ apiGroups: [RBAC], resources: [plural.replace("binding", "")], verbs }];
}

/** The line that gives a function what it lacks, and where that goes. */
export function adviceFor(
  lacking: Grant | Rule[],
  { name, entry, definition }: Pick<Member, "name" | "entry" | "definition">,
  { project, kinds }: Setting,
): string | undefined {
  const rules = Array.isArray(lacking)
    ? lacking
    : [{ apiGroups: [lacking.group], resources: [lacking.resource], verbs: [lacking.verb] }];
  if (rules.length === 0) return undefined;
  const permissions = `permissions: ${literal(rules)}`;
  const file = editableHandler(project, entry);
  if (!file)
    return `add under provider.functions.${name} in ${formatPlace({ file: project.configPath })}: ${permissions}`;
  const declaration = Array.isArray(lacking) ? undefined : declarationFor(lacking, definition, kinds);
  return declaration?.(file) ?? `add to ${name} in ${file}: ${permissions}`;
}

/** For a run that has used a kind without declaring it, which is stopped before the API server is asked. */
export function adviceForUndeclared(
  error: string,
  stack: string,
  name: string,
  project: Setting["project"],
): string | undefined {
  const [, kind] = /(\w+)[./]\S+(?: has not been declared)?; add it to "(?:reads|writes)"/.exec(error) ?? [];
  // The functions of a `configured` entry are named after it.
  const entries = project.functions.filter((fn) => `${name}-`.startsWith(`${fn.name}-`));
  const file = editableHandler(project, entries.sort((a, b) => b.name.length - a.name.length)[0]?.name);
  const field = error.includes("may only read") || stack.includes("Writer.target") ? "writes" : "reads";
  return kind && file && `add to ${name} in ${file}: ${field}: [${kind}]`;
}

/** Undefined for a pack's function, and for one that is only a URL. */
function editableHandler({ functions }: Setting["project"], entry: string | undefined): string | undefined {
  const { handler, pack } = functions.find(({ name }) => name === entry) ?? {};
  return handler && !pack ? formatPlace({ file: handler }) : undefined;
}

/** Where a declared kind says it better than a rule would. */
function declarationFor(
  { namespace, group, resource, verb, name }: Grant,
  definition: FunctionDefinition,
  kinds: KindTable,
): ((file: string) => string) | undefined {
  const { kind } = kinds.ofResource(group, resource) ?? {};
  if (!kind || resource.endsWith("/finalizers")) return undefined;
  const isRead = verb === "get" || verb === "list";
  if (definition.type !== "reconciler") return isRead ? (file) => `add in ${file}: reads: [${kind}]` : undefined;
  const entries: readonly Access[] = [...definition.writes, ...definition.owns, ...(isRead ? definition.reads : [])];
  const isLimited = entries.some((entry) => entry.only && entry.kind.kind === kind && groupOf(entry.kind) === group);
  if (!isLimited || !name) return undefined;
  return (file) => `add to the entry for ${kind} in ${file}: only: [${literal({ namespace, name })}]`;
}

function sent(body = "{}"): { metadata?: { name?: string }; roleRef?: { kind: string; name: string } } {
  return JSON.parse(body) as ReturnType<typeof sent>;
}

/** Reads the same as TypeScript and as YAML. */
function literal(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object" || !value) return JSON.stringify(value);
  const fields = Object.entries(value).filter(([, each]) => each !== undefined);
  return `{ ${fields.map(([field, each]) => `${field}: ${literal(each)}`).join(", ")} }`;
}

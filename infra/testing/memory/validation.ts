import { ApiError, type KubeObject } from "../../../shared/index.ts";
import { isLabelValue, isQualifiedName } from "../../../shared/selectors/names.ts";
import { groupOf } from "../../deploy/rights/kind-table.ts";
import type { ServedKind } from "./kinds.ts";

type NameRule = { pattern: RegExp; wording: string };

const subdomain = (longest: number): NameRule => ({
  pattern: new RegExp(`^(?=.{1,${longest}}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$`),
  wording: `a lower-case DNS name of at most ${longest} characters`,
});
const USUAL = subdomain(253);
const LABEL: NameRule = {
  pattern: /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/,
  wording: "a lower-case DNS name of at most 63 characters, without dots",
};
const ANY: NameRule = { pattern: /^[^/%]+$/, wording: 'a name without "/" or "%"' };

/** By built-in kind, or group. */
const NAME_RULES: Record<string, NameRule> = {
  Namespace: LABEL,
  StatefulSet: LABEL,
  Service: { pattern: /^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/, wording: `${LABEL.wording}, that starts with a letter` },
  Job: subdomain(63),
  CronJob: subdomain(52),
  APIService: ANY,
  IPAddress: ANY,
  PodDisruptionBudget: ANY,
  "certificates.k8s.io": ANY,
  "rbac.authorization.k8s.io": ANY,
};

/** Refuses the names, labels and annotations that the API server would. */
export function validateMetadata(kind: ServedKind, { metadata }: KubeObject): void {
  const { name = "", labels = {}, annotations = {} } = metadata;
  const invalid = (why: string): ApiError => new ApiError(422, "Invalid", `${kind.kind} "${name}" ${why}`);
  const { pattern, wording } = (kind.builtIn && (NAME_RULES[kind.kind] ?? NAME_RULES[groupOf(kind)])) || USUAL;
  if (!pattern.test(name)) throw invalid(`needs ${wording}`);
  for (const [key, value] of Object.entries(labels)) {
    if (!isQualifiedName(key)) throw invalid(`has the invalid label key "${String(key)}"`);
    if (!isLabelValue(value))
      throw invalid(`needs at most 63 letters and digits, with "-", "_" or "." between, in the label "${key}"`);
  }
  const key = Object.keys(annotations).find((each) => !isQualifiedName(each.toLowerCase()));
  if (key !== undefined) throw invalid(`has the invalid annotation key "${key}"`);
}

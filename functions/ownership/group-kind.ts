import { parseApiVersion } from "watchbill";

/** `App.example.com` or `ConfigMap`: equal for all versions of a kind. An unreadable apiVersion equals no real one. */
export function groupKind({ apiVersion, kind }: { apiVersion: string; kind: string }): string {
  const group = parseApiVersion(apiVersion)?.group ?? "?";
  return group ? `${kind}.${group}` : kind;
}

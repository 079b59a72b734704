import type { Column } from "../../shared/index.ts";
import { suggest } from "../project/mistakes.ts";
import { fitsStep } from "../secrets/redact.ts";
import { fieldOf, type OpenApi } from "./open-api.ts";

export interface PrinterColumn {
  name: string;
  jsonPath: string;
  type: string;
  priority?: number;
  description?: string;
}

const TEXT: OpenApi = { type: "string" };
const TIME: OpenApi = { type: "string", format: "date-time" };
const METADATA: OpenApi = {
  properties: {
    name: TEXT,
    namespace: TEXT,
    uid: TEXT,
    generation: { type: "integer" },
    creationTimestamp: TIME,
    deletionTimestamp: TIME,
    labels: { additionalProperties: TEXT },
    annotations: { additionalProperties: TEXT },
    finalizers: { items: TEXT },
    ownerReferences: { items: { properties: { kind: TEXT, name: TEXT } } },
  },
};
/** A field's name, in which a dot may be escaped, or a JSONPath subscript. */
const STEP = /(?:\\.|[^.[\\])+|\[[^\]]*\]/g;

/** Each column takes its type from the field that it shows. A path that leads nowhere is added to `problems`. */
export function printerColumns(root: OpenApi, columns: Record<string, Column>, problems: string[]): PrinterColumn[] {
  // Having any column takes away the one that the API server shows by itself.
  const all = { ...columns, Age: columns.Age ?? "metadata.creationTimestamp" };
  return Object.entries(all).flatMap(([name, column]: [string, Column]) => {
    const { path, wide, description }: Exclude<Column, string> = typeof column === "string" ? { path: column } : column;
    let node: OpenApi = { properties: { ...root.properties, metadata: METADATA } };
    for (const step of String(path).match(STEP) ?? [""]) {
      const next = step.startsWith("[")
        ? (node.items ?? fieldOf(node, step))
        : fieldOf(node, step.replaceAll("\\", ""));
      if (!next) {
        problems.push(`columns.${name}: "${path}" leads nowhere at "${step}"${hint(node, step)}`);
        return [];
      }
      node = next;
    }
    const isPlain = node.type === "integer" || node.type === "number" || node.type === "boolean";
    const type = isPlain ? node.type! : node.format === "date-time" ? "date" : "string";
    return { name, jsonPath: path.replace(/^\.?/, "."), type, priority: wide ? 1 : undefined, description };
  });
}

/** Whether a secret path names anything. As in redaction, the `*` for a list's items may be left out. */
export function reaches(node: OpenApi, [step, ...rest]: string[]): boolean {
  if (step === undefined) return true;
  if (node.items) return reaches(node.items, step === "*" ? rest : [step, ...rest]);
  const names = [step, ...Object.keys(node.properties ?? {}).filter((name) => fitsStep(name, step))];
  return names.flatMap((name) => fieldOf(node, name) ?? []).some((field) => reaches(field, rest));
}

function hint({ properties, items }: OpenApi, step: string): string {
  if (items) return '; pick from a list with [0] or [?(@.type=="Ready")]';
  return properties ? `; ${suggest(step, Object.keys(properties))}` : "";
}

import type { CrdSource, CrdVersion } from "../../shared/index.ts";
import { asJson } from "../host/json.ts";
import { deployedConversion } from "./address.ts";
import type { OpenApi } from "./open-api.ts";
import { printerColumns, reaches } from "./paths.ts";
import { isRequired, toOpenApi } from "./schema.ts";

export interface CrdManifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec: object;
}

export function crdNameOf({ plural, group }: CrdSource): string {
  return `${plural}.${group}`;
}

/** The CustomResourceDefinition of a kind from `defineCrd`. It is of no use if there are `problems`. */
export function manifestOf(source: CrdSource, service: string): { object: CrdManifest; problems: string[] } {
  const { group, kind, plural, scope, shortNames, categories, description } = source;
  const name = crdNameOf(source);
  const problems: string[] = [];
  const versions = source.versions.map((version, position) => {
    const found: string[] = [];
    const root = { description, ...rootSchemaOf(version, found) };
    const additionalPrinterColumns = version.columns && printerColumns(root, version.columns, found);
    for (const path of version.secret ?? []) {
      if (!reaches(root, path.split("."))) found.push(`secret: "${path}" names no field, so it would protect nothing`);
    }
    problems.push(...found.map((problem) => `${kind} ${version.name}: ${problem}`));
    return {
      name: version.name,
      served: true,
      storage: position === 0,
      ...(version.deprecated && { deprecated: true, deprecationWarning: version.deprecated }),
      subresources: version.status && { status: {} },
      additionalPrinterColumns,
      schema: { openAPIV3Schema: root },
    };
  });
  const names = { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames, categories };
  const conversion = versions.length > 1 ? deployedConversion(service, name) : undefined;
  const object = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name },
    spec: { group, scope, names, conversion, versions },
  };
  return { object: asJson(object), problems };
}

export function rootSchemaOf({ spec, status, rules = [] }: CrdVersion, problems: string[]): OpenApi {
  const validations = rules.flatMap((rule, position) => {
    if (rule?._zod?.def.check === "cel") return rule._zod.def.validation;
    problems.push(`rules[${position}]: expected cel("…")`);
    return [];
  });
  return {
    type: "object",
    properties: {
      apiVersion: { type: "string" },
      kind: { type: "string" },
      metadata: { type: "object" },
      spec: toOpenApi(spec, "spec", problems),
      ...(status && { status: toOpenApi(status, "status", problems) }),
    },
    ...(isRequired(spec) && { required: ["spec"] }),
    ...(validations.length > 0 && { "x-kubernetes-validations": validations }),
  };
}

import { expect } from "vitest";
import * as gardener from "../../functions/references/gardener/kinds.ts";
import { isKind, type Kind } from "../../shared/index.ts";
import { CustomResourceDefinition, type Kube } from "../support/kube.ts";

const NAMESPACED = ["Shoot", "SecretBinding", "Quota", "BackupEntry"];

/** Gardener's kinds come from an aggregated server. These CRDs take their place, and accept any fields. */
export async function standInForGardener(kube: Kube) {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const kinds = (Object.values(gardener) as unknown[]).filter(isKind);
  await Promise.all(
    kinds.map(async (each: Kind) => {
      const { kind } = each;
      const plural = `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s`;
      const versions = ["v1beta1", "v1alpha1"].map((name, n) => ({ name, served: true, storage: n === 0, schema }));
      const scope = NAMESPACED.includes(kind) ? "Namespaced" : "Cluster";
      await kube.create(CustomResourceDefinition, `${plural}.${gardener.GROUP}`, {
        spec: { group: gardener.GROUP, scope, names: { kind, plural }, versions },
      });
      while (!(await kube.list(each).catch(() => undefined))) await new Promise((resolve) => setTimeout(resolve, 50));
    }),
  );
}

export function podSpec(container: object = {}, rest: object = {}) {
  return { containers: [{ name: "app", image: "app", ...container }], ...rest };
}

export function takingEnvFrom(...secrets: (string | object)[]) {
  return podSpec({ envFrom: secrets.map((each) => ({ secretRef: typeof each === "string" ? { name: each } : each })) });
}

export function deployment(spec: object, metadata: object = {}) {
  const labels = { app: "web" };
  return {
    metadata,
    spec: { replicas: 0, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

export const containing = (text: string) => expect.stringContaining(text);

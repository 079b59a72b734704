import { z } from "zod";

const namePattern = z
  .string()
  .regex(/^[a-z0-9][a-z0-9-]*\*?$/, 'expected the name of a namespace, or the start of one followed by "*"');

export const settings = z.object({
  systemNamespaces: z
    .array(namePattern, "expected a list of namespaces")
    .default(["kube-*", "default", "edgenet", "cert-manager", "watchbill", "watchbill-system"]),
});

export type Settings = z.infer<typeof settings>;

export function isSystemNamespace(name: string, { systemNamespaces }: Settings): boolean {
  return systemNamespaces.some((entry) => (entry.endsWith("*") ? name.startsWith(entry.slice(0, -1)) : name === entry));
}

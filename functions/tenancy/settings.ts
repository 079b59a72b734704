import { z } from "zod";

const namePattern = z
  .string()
  .regex(/^[a-z0-9][a-z0-9-]*\*?$/, 'expected the name of a namespace, or the start of one followed by "*"');
const keyPattern = z.string().regex(/^[\w./-]+\*?$/, 'expected a key, or the start of one followed by "*"');
const dnsName = z.string().regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, "expected a lower-case DNS name");
const seconds = z.number().positive();

export const settings = z.object({
  systemNamespaces: z
    .array(namePattern, "expected a list of namespaces")
    .default(["kube-*", "default", "edgenet", "cert-manager", "watchbill", "watchbill-system"]),
  inheritedLabels: z.array(keyPattern).default([]),
  inheritedAnnotations: z.array(keyPattern).default([]),
  podSecurity: z.enum(["privileged", "baseline", "restricted"]).default("baseline"),
  maxDepth: z.int().min(0).max(64).default(8),
  evictOnShortage: z.boolean().default(false),
  sliceProvisioning: z.enum(["Dynamic", "Manual"]).default("Dynamic"),
  sandboxRuntimeClass: dnsName.optional(),
  nodes: z
    .strictObject({
      domain: dnsName.default("edge-net.io"),
      allowedRanges: z.array(z.union([z.cidrv4(), z.cidrv6()], "expected a range such as 192.0.2.0/24")).default([]),
      join: z.enum(["SSH", "Manual"]).default("SSH"),
      namespace: dnsName.default("watchbill-system"),
      sshKeySecret: dnsName.default("node-ssh-key"),
      dns: z.boolean().default(false),
      joinTimeoutSeconds: seconds.max(1800).default(300),
      graceSeconds: seconds.default(300),
    })
    .prefault({}),
});

export type Settings = z.infer<typeof settings>;

/** A final `*` in a pattern matches any ending. */
export function matchesAny(text: string, patterns: readonly string[]): boolean {
  return patterns.some((entry) => (entry.endsWith("*") ? text.startsWith(entry.slice(0, -1)) : text === entry));
}

export function isSystemNamespace(name: string, { systemNamespaces }: Settings): boolean {
  return matchesAny(name, systemNamespaces);
}

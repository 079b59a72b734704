import { isDnsLabel } from "watchbill";
import { z } from "zod";
import { settings } from "../settings.ts";

const namespaceName = z.string().refine(isDnsLabel, "expected the name of a namespace");

export const gpuSettings = settings.extend({ gpuNamespace: namespaceName.default("gpu-operator-resources") });

export const discoverySettings = settings.extend({
  nfdNamespaces: z.array(namespaceName).default(["node-feature-discovery"]),
});

export type DiscoverySettings = z.infer<typeof discoverySettings>;

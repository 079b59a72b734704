import { z } from "zod";

export const RULE_SETS = ["core", "gardener"] as const;

export const ruleSets = z.array(
  z.enum(RULE_SETS, `expected one of ${RULE_SETS.join(", ")}`),
  "expected a list of rule sets",
);

export const settings = z.object({
  ruleSets: ruleSets.default([]),
  strictCore: z.boolean("expected true or false").default(false),
  missingTargetWait: z.int("expected a number of milliseconds, from 0 to 5000").min(0).max(5000).default(50),
});

export type Settings = z.infer<typeof settings>;

import type { Checks } from "./inputs.ts";
import { httpBinding, natsBinding } from "./targets/bindings.ts";
import { ownerAnnotations } from "./targets/owners.ts";
import { rulePaths, secretPaths } from "./targets/paths.ts";
import { quantities } from "./targets/quantities.ts";
import { fieldSelectors, labelSelectors } from "./targets/selectors.ts";
import { subjects } from "./targets/subjects.ts";
import { watchLines } from "./targets/watch-lines.ts";

export const CHECKS: Record<string, Checks> = {
  "watch lines": watchLines,
  subjects,
  "the NATS binding": natsBinding,
  "the HTTP binding": httpBinding,
  "label selectors": labelSelectors,
  "field selectors": fieldSelectors,
  quantities,
  "rule paths": rulePaths,
  "secret paths": secretPaths,
  "owner annotations": ownerAnnotations,
};

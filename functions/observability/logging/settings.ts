import { z } from "zod";
import { settings as common } from "../settings.ts";

export const settings = common.extend({
  centralCluster: z.boolean().default(false),
  verifyDashboards: z.boolean().default(true),
});

export type Settings = z.infer<typeof settings>;

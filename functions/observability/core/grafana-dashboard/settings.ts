import { z } from "zod";
import { settings as common } from "../../settings.ts";

export const settings = common.extend({
  grafanaCom: z.url({ protocol: /^https?$/ }).default("https://grafana.com"),
});

export type Settings = z.infer<typeof settings>;

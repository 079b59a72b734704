import { defineIndex, validator } from "watchbill";
import { brief } from "../text.ts";
import { Project } from "./kinds.ts";

const byClaim = defineIndex(Project, "claimed-namespace", ({ spec }) => (spec?.namespace ? [spec.namespace] : []));

/** Keeps a namespace to one Project. Two claims that arrive together can both pass. */
export const projectNamespace = validator({
  for: Project,
  indexes: [byClaim],
  async validate({ object: { metadata, spec }, previous }, ctx) {
    const claimed = spec?.namespace;
    if (!claimed || claimed === previous?.spec?.namespace || (previous && metadata.deletionTimestamp)) return;
    if ((await ctx.find(byClaim, claimed)).some(({ name }) => name !== metadata.name)) {
      ctx.deny(`spec.namespace: ${brief(claimed)} belongs to another Project`);
    }
  },
});

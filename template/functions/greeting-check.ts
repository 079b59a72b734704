import { ConfigMap, keyOf, validator } from "watchbill";
import { Greeting } from "./kinds.ts";

// The schema checks a Greeting's own fields. A validator is for rules that need other objects, or the requester.
export default validator({
  for: Greeting,
  operations: ["CREATE"],
  async validate({ object }, ctx) {
    if (!(await ctx.requesterMay("create", ConfigMap, keyOf(object)))) {
      ctx.deny("a Greeting becomes a ConfigMap, which you may not create here");
    }
  },
});

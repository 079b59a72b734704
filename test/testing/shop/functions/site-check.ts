import { validator } from "watchbill";
import { Site } from "./kinds.ts";

export default validator({
  for: Site,
  selector: "served",
  validate({ object }, ctx) {
    if (!object.spec.text) ctx.deny("spec.text must not be empty");
  },
});

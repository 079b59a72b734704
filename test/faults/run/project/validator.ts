import { validator } from "watchbill";
import { FORBIDDEN } from "./terms.ts";
import { Widget } from "./widget.ts";

export default validator({
  for: Widget,
  operations: ["CREATE"],
  validate({ object }, ctx) {
    if (process.env.FAULTS_BREAK === "admission") return;
    if (object.spec.message === FORBIDDEN) ctx.deny(`not with the password ${object.spec.password}`);
  },
});

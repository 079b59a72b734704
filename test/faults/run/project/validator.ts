import { validator } from "watchbill";
import { FORBIDDEN } from "./terms.ts";
import { breaks, Widget } from "./widget.ts";

export default validator({
  for: Widget,
  operations: ["CREATE"],
  validate({ object }, ctx) {
    if (breaks("admission")) return;
    if (object.spec.message === FORBIDDEN) ctx.deny(`not with the password ${object.spec.password}`);
  },
});

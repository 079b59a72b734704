import { widgetFunction } from "./widget.ts";

export default widgetFunction("local");

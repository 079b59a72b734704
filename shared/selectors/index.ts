export { compileSelector, formatSelector, toLabelSelector, type LabelSelector } from "./labels.ts";

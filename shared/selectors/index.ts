export { compileSelector, formatSelector, type LabelSelector } from "./labels.ts";

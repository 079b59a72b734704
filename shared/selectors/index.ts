export { compileSelector, formatSelector, toLabelSelector, type LabelSelector } from "./labels.ts";
export { isQualifiedName } from "./names.ts";

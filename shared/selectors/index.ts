export { compileSelector, formatSelector, toLabelSelector, type LabelSelector } from "./labels.ts";
export { isDnsLabel, isQualifiedName } from "./names.ts";

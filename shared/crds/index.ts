export * from "./checks.ts";
export * from "./conditions.ts";
export * from "./convert.ts";
export * from "./crd.ts";

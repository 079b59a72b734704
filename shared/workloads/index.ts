export * from "./builders.ts";
export * from "./kinds.ts";
export * from "./pods.ts";
export * from "./rollout.ts";

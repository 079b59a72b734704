export * from "./builders.ts";
export * from "./kinds.ts";
export * from "./pods.ts";
export * from "./private-env.ts";
export * from "./rollout.ts";

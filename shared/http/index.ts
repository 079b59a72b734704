export * from "./allow-list.ts";
export { isDryRun } from "./dry-run.ts";
export * from "./fetch.ts";
export * from "./json-api.ts";

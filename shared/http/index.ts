export * from "./allow-list.ts";
export * from "./fetch.ts";
export * from "./json-api.ts";

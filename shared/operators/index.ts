export * from "./credentials.ts";
export * from "./fields.ts";
export * from "./merge-patch.ts";
export * from "./report.ts";
export * from "./seniority.ts";

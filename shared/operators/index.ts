export * from "./credentials.ts";
export * from "./fields.ts";
export { isMapping, WaitingError, withReport, type Progress, type RunReport, type ReportedStatus } from "./report.ts";
export * from "./seniority.ts";

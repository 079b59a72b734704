export * from "./credentials.ts";
export * from "./fields.ts";
export { WaitingError, withReport, type Progress, type RunReport, type ReportedStatus } from "./report.ts";
export * from "./seniority.ts";

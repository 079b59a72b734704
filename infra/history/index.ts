/** Questions to the audit log. Each takes the result of `openLog`, and gives plain data that survives JSON. */
export { explain, type CauseGraph, type CauseNode, type KeyStanding } from "./causes.ts";
export { changes } from "./changes.ts";
export type { FieldChange } from "./differences.ts";
export type { Entry, VersionEntry } from "./entries.ts";
export { HistoryError } from "./errors.ts";
export { objectIdOf, resolveKind } from "./kinds.ts";
export { openLog, type HistoryLog } from "./log.ts";
export { checkReach, findVersion, kindAt, objectAt, type Snapshot } from "./past.ts";
export { runsOf, type Run } from "./runs.ts";
export { searchObjects, type FoundObject } from "./search.ts";
export { parseTime } from "./time.ts";
export { timeline, type Timeline } from "./timeline.ts";

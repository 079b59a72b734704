/** Questions to the audit log. Each takes the result of `openLog`, and gives plain data that survives JSON. */
export {
  explain,
  type CauseEdge,
  type CauseGraph,
  type CauseNode,
  type KeyStanding,
  type RunSummary,
} from "./causes.ts";
export { changes, followChanges, type Scope } from "./changes.ts";
export { differences, type FieldChange } from "./differences.ts";
export type { Entry, GapEntry, RedactionEntry, VersionEntry, Writer } from "./entries.ts";
export { HistoryError } from "./errors.ts";
export { knownKinds, objectIdOf, resolveKind, type KnownKind } from "./kinds.ts";
export { openLog, type HistoryLog, type Period } from "./log.ts";
export { checkReach, findVersion, kindAt, objectAt, type Snapshot } from "./past.ts";
export { knownFunctions, runsOf, type Run } from "./runs.ts";
export { searchObjects, type FoundObject } from "./search.ts";
export { parseTime } from "./time.ts";
export { timeline, type Timeline } from "./timeline.ts";

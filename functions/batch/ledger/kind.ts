import { defineKind, type Kind, type KubeObject } from "watchbill";

/** Each field is JSON. The head has all three, and a chunk only `entries`. */
export type LedgerObject = KubeObject & { spec: { entries?: string; head?: string; orders?: string } };

export const QueueLedger: Kind<LedgerObject> = defineKind({
  apiVersion: "watchbill.dev/v1alpha1",
  kind: "QueueLedger",
});

/** The name of the head. */
export const HEAD = "queue";

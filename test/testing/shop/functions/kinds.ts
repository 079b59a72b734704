import { defineKind } from "watchbill";

export const Site = defineKind<{
  spec: {
    text?: string;
    replicas?: number;
    tags?: string[];
    extra?: Record<string, string>;
    routes?: { path: string; to?: string }[];
  };
  status?: { step?: number };
}>({ apiVersion: "example.com/v1", kind: "Site" });

export const Zone = defineKind<{ spec?: object; status?: object }>({ apiVersion: "example.com/v1", kind: "Zone" });

/** The project has no CRD for it. */
export const Extra = defineKind({ apiVersion: "extra.example.com/v1", kind: "Extra" });

import { defineKind } from "watchbill";

/** Antrea's. */
export const ClusterNetworkPolicy = defineKind<{ spec: object }>({
  apiVersion: "crd.antrea.io/v1alpha1",
  kind: "ClusterNetworkPolicy",
});

/** ExternalDNS's. */
export const DNSEndpoint = defineKind<{ spec: { endpoints: object[] } }>({
  apiVersion: "externaldns.k8s.io/v1alpha1",
  kind: "DNSEndpoint",
});

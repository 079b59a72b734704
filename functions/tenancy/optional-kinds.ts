import { defineKind, KindUnavailableError } from "watchbill";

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

/** Gives undefined if the work needs a kind that the cluster does not serve. */
export async function ifServed<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (error instanceof KindUnavailableError) return undefined;
    throw error;
  });
}

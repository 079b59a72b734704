import { configured } from "watchbill";
import { settings } from "../settings.ts";
import { cordon, namespace, resourceQuota, tenantOrphan, tenantOwner } from "./guards.ts";
import { nodeContribution, quota, slice, sliceClaim, tenant } from "./manifests.ts";
import { podBandwidth, podPlacement } from "./pods.ts";
import { cordonedTenant, protectedSubNamespace, protectedTenant } from "./protection.ts";
import { subNamespace, subNamespaceUpkeep } from "./subnamespace.ts";

/** The pack's admission rules. None decides about quota, since concurrent requests cannot see each other. */
export default configured(settings, () => ({
  tenant,
  "tenant-owner": tenantOwner,
  "tenant-orphan": tenantOrphan,
  "tenant-protected": protectedTenant,
  "tenant-cordoned": cordonedTenant,
  quota,
  subnamespace: subNamespace,
  "subnamespace-upkeep": subNamespaceUpkeep,
  "subnamespace-protected": protectedSubNamespace,
  slice,
  "slice-claim": sliceClaim,
  "node-contribution": nodeContribution,
  namespace,
  "resource-quota": resourceQuota,
  cordon,
  "pod-placement": podPlacement,
  "pod-bandwidth": podBandwidth,
}));

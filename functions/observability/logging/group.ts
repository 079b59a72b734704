export const apiVersion = "logging.opni.io/v1beta1";
/** The label that tells whose logs these are. */
export const CLUSTER_ID = "opni.io/cluster-id";

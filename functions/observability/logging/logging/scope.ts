import { fieldsOutside, wholeFields, type FieldScope } from "watchbill";
import { wordsOf } from "../fluentd/plugins.ts";
import type { Agents } from "./kind.ts";

const whole = (names: string): Record<string, true> => wholeFields(...wordsOf(names));

const image = whole("repository tag pullPolicy imagePullSecrets");
const storage = { ...whole("emptyDir hostPath"), pvc: whole("source") };

export const MONITOR_FIELDS = whole("honorLabels metricRelabelings relabelings scheme tlsConfig");

export const INPUT_TAIL = whole(`Buffer_Chunk_Size Buffer_Max_Size DB DB_Sync Docker_Mode Docker_Mode_Flush
  Docker_Mode_Parser Exclude_Path Ignore_Older Key Mem_Buf_Limit Multiline Multiline_Flush Parser Parser_Firstline Parser_N
  Path Path_Key Refresh_Interval Rotate_Wait Skip_Long_Lines Tag Tag_Regex multiline.parser storage.type`);

export const FILTER_KUBERNETES = whole(`Annotations Buffer_Size DNS_Retries DNS_Wait_Time Dummy_Meta K8S-Logging.Exclude
  K8S-Logging.Parser Keep_Log Kube_CA_File Kube_CA_Path Kube_Tag_Prefix Kube_Token_File Kube_URL Kube_meta_preload_cache_dir
  Kubelet_Port Labels Match Merge_Log Merge_Log_Key Merge_Log_Trim Merge_Parser Regex_Parser Use_Journal Use_Kubelet
  tls.debug tls.verify`);

const agent = {
  ...whole(`resources labels annotations envVars nodeSelector tolerations affinity topologySpreadConstraints
    podPriorityClassName livenessProbe readinessProbe logLevel`),
  image,
  security: whole("serviceAccount roleBasedAccessControlCreate securityContext podSecurityContext"),
  tls: whole("enabled secretName sharedKey"),
  metrics: {
    ...whole("port path interval timeout serviceMonitor prometheusAnnotations"),
    serviceMonitorConfig: { ...MONITOR_FIELDS, ...whole("additionalLabels") },
  },
};

export const AGENTS_SCOPE: Record<keyof Agents, FieldScope> = {
  fluentd: {
    ...agent,
    ...whole("disablePvc workers fluentLogDestination"),
    bufferStorageVolume: { ...storage, pvc: whole("source spec") },
    scaling: whole("replicas"),
    configReloaderImage: image,
    fluentOutLogrotate: whole("enabled path age size"),
  },
  fluentbit: {
    ...agent,
    ...whole("disableKubernetesFilter targetHost targetPort customConfigSecret mountPath"),
    inputTail: INPUT_TAIL,
    filterKubernetes: FILTER_KUBERNETES,
    extraVolumeMounts: whole("source destination readOnly"),
    bufferStorageVolume: storage,
    positiondb: storage,
  },
};

export function unsupportedIn(spec: object): string[] {
  return fieldsOutside(spec, {
    ...AGENTS_SCOPE,
    ...whole(`controlNamespace loggingRef watchNamespaces allowClusterResourcesFromAllNamespaces flowConfigCheckDisabled
      flowConfigOverride errorOutputRef globalFilters enableRecreateWorkloadOnImmutableFieldChange`),
    defaultFlow: whole("filters globalOutputRefs outputRefs"),
  });
}

/** The fields of a map that are within a scope. */
export function within(scope: object, fields: object = {}): Record<string, unknown> {
  return Object.fromEntries(Object.entries(fields).filter(([name]) => Object.hasOwn(scope, name)));
}

import { toYaml } from "../../yaml.ts";
import { isHighlyAvailable, type CortexSpec } from "./kind.ts";
import { bucketOf, retentionOf } from "./storage.ts";

/** The Cortex whose settings these are. */
export const CORTEX_VERSION = "1.13";
export const PORTS = { "http-metrics": 8080, gossip: 7946, grpc: 9095 };
export const CERTS = "/run/cortex/certs";
export const FALLBACK_FILE = "/etc/alertmanager/fallback.yaml";

const LARGEST_MESSAGE = 100 * 1024 * 1024;
const UNLIMITED = 2 ** 31 - 1;
const tls = {
  tls_enabled: true,
  tls_cert_path: `${CERTS}/client/tls.crt`,
  tls_key_path: `${CERTS}/client/tls.key`,
  tls_ca_path: `${CERTS}/client/ca.crt`,
  tls_server_name: "cortex-server",
};
const serverTls = {
  cert_file: `${CERTS}/server/tls.crt`,
  key_file: `${CERTS}/server/tls.key`,
  client_ca_file: `${CERTS}/client/ca.crt`,
  client_auth_type: "RequireAndVerifyClientCert",
};

export function cortexConfig(cortex: CortexSpec, namespace: string, alertingPort: number): string {
  const sharded = isHighlyAvailable(cortex) || undefined;
  const ring = { kvstore: { store: sharded ? "memberlist" : "inmemory" } };
  const replicatedRing = { ...ring, replication_factor: sharded ? 3 : 1 };
  const bucket = bucketOf(cortex.storage);
  return toYaml({
    auth_enabled: true,
    tenant_federation: { enabled: true },
    api: { response_compression_enabled: true, prometheus_http_prefix: "/prometheus" },
    storage: { engine: "blocks" },
    runtime_config: { file: "/etc/cortex-runtime-config/runtime_config.yaml" },
    memberlist: sharded && { join_members: ["cortex-memberlist"] },
    server: {
      http_listen_port: PORTS["http-metrics"],
      grpc_listen_port: PORTS.grpc,
      grpc_server_max_concurrent_streams: 10_000,
      grpc_server_max_send_msg_size: LARGEST_MESSAGE,
      grpc_server_max_recv_msg_size: LARGEST_MESSAGE,
      log_level: cortex.logLevel || "info",
      log_format: "json",
      http_tls_config: serverTls,
      grpc_tls_config: serverTls,
    },
    blocks_storage: {
      ...bucket,
      tsdb: { dir: "/data/tsdb", flush_blocks_on_shutdown: true },
      bucket_store: {
        sync_dir: "/data/tsdb-sync",
        sync_interval: "5m",
        bucket_index: { enabled: true },
        index_cache: { backend: "inmemory" },
      },
    },
    ruler_storage: bucket,
    alertmanager_storage: bucket,
    distributor: { ring, shard_by_all_labels: true, pool: { health_check_ingesters: true } },
    ingester: { lifecycler: { join_after: "10s", observe_period: "10s", num_tokens: 512, ring: replicatedRing } },
    ingester_client: { grpc_client_config: tls },
    frontend: { grpc_client_config: tls },
    frontend_worker: {
      frontend_address: `cortex-query-frontend-headless.${namespace}.svc.cluster.local:${PORTS.grpc}`,
      grpc_client_config: tls,
    },
    querier: {
      active_query_tracker_dir: "/data/active-query-tracker",
      at_modifier_enabled: true,
      query_store_for_labels_enabled: true,
      store_gateway_client: tls,
    },
    query_range: {
      split_queries_by_interval: "24h",
      align_queries_with_step: true,
      cache_results: true,
      results_cache: { cache: { enable_fifocache: true, fifocache: { validity: "1h" } } },
    },
    compactor: { sharding_enabled: sharded, sharding_ring: ring, data_dir: "/data/compactor", cleanup_interval: "5m" },
    store_gateway: { sharding_enabled: sharded, sharding_ring: replicatedRing },
    alertmanager: {
      sharding_enabled: sharded,
      sharding_ring: replicatedRing,
      data_dir: "/data/alertmanager",
      enable_api: true,
      external_url: "/api/prom/alertmanager",
      fallback_config_file: FALLBACK_FILE,
      alertmanager_client: tls,
    },
    ruler: {
      alertmanager_url: `http://opni-alerting-controller:${alertingPort}`,
      enable_alertmanager_v2: true,
      enable_api: true,
      enable_sharding: sharded,
      ring,
      ruler_client: tls,
    },
    limits: {
      compactor_blocks_retention_period: retentionOf(cortex.storage),
      ingestion_rate: 600_000,
      ingestion_burst_size: 1_000_000,
      ingestion_rate_strategy: "local",
      max_series_per_user: UNLIMITED,
      max_series_per_metric: UNLIMITED,
      max_global_series_per_user: UNLIMITED,
      max_global_series_per_metric: UNLIMITED,
      max_metadata_per_user: UNLIMITED,
      max_metadata_per_metric: UNLIMITED,
    },
  });
}

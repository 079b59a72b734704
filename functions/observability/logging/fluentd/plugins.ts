/** What a plugin, or a section of one, takes. Any other field is a problem. */
export interface Shape {
  /** Fields that become parameters of the same name, with spaces between them. */
  plain?: string;
  /** Likewise, those that hold `value`, `valueFrom` or `mountFrom`. */
  secret?: string;
  /** Fields without which Fluentd refuses the plugin. Of `a|b`, one is enough. */
  required?: string;
  /** Fields that become sections: one for a map, or one for each item of a list. */
  sections?: Record<string, Section>;
  defaults?: Record<string, unknown>;
  /** Fluentd's name for the plugin, if it is not the field's. */
  type?: string;
  /** Makes a filter a `<match>` on this pattern. */
  match?: string;
}

export interface Section extends Shape {
  /** The default is the field's name. */
  name?: string;
  /** Takes any keys. */
  open?: true;
}

const TIME = `estimate_current_event keep_time_key local_time null_empty_string null_value_pattern time_format time_key
  time_type timezone utc`;
const PATTERN = `${TIME} expression format type types`;
const condition: Section = { plain: "key pattern", required: "key pattern" };
const conditions = { regexp: condition, exclude: condition };
const records: Section = { name: "record", open: true };
const format: Section = { plain: "type add_newline message_key" };

export const FILTERS: Record<string, Shape> = {
  stdout: { plain: "output_type" },
  dedot: { plain: "de_dot_nested de_dot_separator" },
  grep: { sections: { ...conditions, and: { sections: conditions }, or: { sections: conditions } } },
  parser: {
    plain: `emit_invalid_record_to_error hash_value_field inject_key_prefix key_name remove_key_name_field
      replace_invalid_sequence reserve_data reserve_time`,
    required: "parse",
    defaults: { key_name: "message" },
    sections: {
      parse: {
        plain: `${PATTERN} delimiter delimiter_pattern format_firstline keys label_delimiter multiline`,
        required: "type",
        sections: { patterns: { name: "pattern", plain: PATTERN, required: "format" } },
      },
    },
  },
  concat: {
    plain: `continuous_line_regexp flush_interval keep_partial_key keep_partial_metadata key multiline_end_regexp
      multiline_start_regexp n_lines partial_key partial_value separator stream_identity_key timeout_label
      use_first_timestamp use_partial_metadata`,
    required: "n_lines|multiline_start_regexp|multiline_end_regexp|partial_key|use_partial_metadata",
    defaults: { key: "message" },
  },
  record_transformer: {
    plain: "auto_typecast enable_ruby keep_keys remove_keys renew_record renew_time_key",
    sections: { records },
  },
  record_modifier: {
    plain: "char_encoding prepare_value remove_keys whitelist_keys",
    sections: {
      records,
      replaces: { name: "replace", plain: "expression key replace", required: "expression key replace" },
    },
  },
  tag_normaliser: {
    match: "kubernetes.**",
    plain: "format",
    defaults: { format: "${namespace_name}.${pod_name}.${container_name}" },
  },
  detectExceptions: {
    type: "detect_exceptions",
    match: "kubernetes.**",
    plain: "languages max_bytes max_lines message multiline_flush_interval remove_tag_prefix stream",
    defaults: { remove_tag_prefix: "kubernetes" },
  },
  enhanceK8s: {
    type: "enhance_k8s_metadata",
    plain: `api_groups bearer_token_file cache_refresh cache_refresh_variation cache_size cache_ttl core_api_versions
      data_type in_namespace_path in_pod_path kubernetes_url secret_dir ssl_partial_chain verify_ssl`,
    secret: "ca_file client_cert client_key",
  },
};

export const BUFFER: Shape = {
  plain: `chunk_full_threshold chunk_limit_records chunk_limit_size compress delayed_commit_timeout disable_chunk_backup
    flush_at_shutdown flush_interval flush_mode flush_thread_burst_interval flush_thread_count flush_thread_interval
    overflow_action path queue_limit_length queued_chunks_limit_size retry_exponential_backoff_base retry_forever
    retry_max_interval retry_max_times retry_randomize retry_secondary_threshold retry_timeout retry_type retry_wait
    timekey timekey_use_utc timekey_wait timekey_zone total_limit_size type`,
  defaults: { "@type": "file", chunk_limit_size: "8MB", retry_forever: true, timekey: "10m", timekey_wait: "1m" },
};

const ELASTICSEARCH_ON = `exception_backup fail_on_putting_template_retry_exceed reload_connections ssl_verify utc_index
  verify_es_version_at_startup`;

export const OUTPUTS: Record<string, Shape> = {
  nullout: { type: "null" },
  file: {
    plain: "add_path_suffix append compress path path_suffix recompress symlink_path",
    required: "path",
    defaults: { add_path_suffix: true },
    sections: { format },
  },
  http: {
    plain: `content_type endpoint error_response_as_unrecoverable headers http_method json_array open_timeout proxy
      read_timeout retryable_response_codes ssl_timeout tls_ciphers tls_verify_mode tls_version`,
    secret: "tls_ca_cert_path tls_client_cert_path tls_private_key_passphrase tls_private_key_path",
    required: "endpoint",
    sections: { format, auth: { secret: "username password" } },
  },
  forward: {
    plain: `ack_response_timeout connect_timeout dns_round_robin expire_dns_cache hard_timeout heartbeat_interval
      heartbeat_type ignore_network_errors_at_startup keepalive keepalive_timeout phi_failure_detector phi_threshold
      recover_wait require_ack_response send_timeout tls_allow_self_signed_cert tls_cert_logical_store_name
      tls_cert_thumbprint tls_cert_use_enterprise_store tls_ciphers tls_insecure_mode tls_verify_hostname tls_version
      transport verify_connection_at_startup`,
    secret: "tls_cert_path tls_client_cert_path tls_client_private_key_passphrase tls_client_private_key_path",
    required: "servers",
    sections: {
      security: {
        plain: "allow_anonymous_source self_hostname shared_key user_auth",
        required: "self_hostname shared_key",
      },
      servers: {
        name: "server",
        plain: "host name port standby weight",
        secret: "password shared_key username",
        required: "host",
      },
    },
  },
  elasticsearch: {
    plain: `${ELASTICSEARCH_ON} application_name bulk_message_request_threshold content_type custom_headers
      customize_template data_stream_enable data_stream_ilm_name data_stream_name data_stream_template_name
      default_elasticsearch_version deflector_alias enable_ilm flatten_hashes flatten_hashes_separator host hosts
      http_backend id_key ignore_exceptions ilm_policy ilm_policy_id ilm_policy_overwrite include_index_in_url
      include_tag_key include_timestamp index_date_pattern index_name index_prefix log_es_400_reason logstash_dateformat
      logstash_format logstash_prefix logstash_prefix_separator max_retry_get_es_version max_retry_putting_template path
      pipeline port prefer_oj_serializer reconnect_on_error reload_after reload_on_failure remove_keys_on_update
      remove_keys_on_update_key request_timeout resurrect_after retry_tag rollover_index routing_key scheme
      sniffer_class_name ssl_max_version ssl_min_version ssl_version suppress_doc_wrap suppress_type_name tag_key
      target_index_key target_type_key template_name template_overwrite templates time_key time_key_format
      time_parse_error_tag time_precision type_name unrecoverable_error_types user validate_client_version
      with_transporter_log write_operation`,
    secret: "api_key ca_file client_cert client_key client_key_pass password template_file",
    defaults: Object.fromEntries(wordsOf(ELASTICSEARCH_ON).map((name) => [name, true])),
  },
  loki: {
    plain: "drop_single_key extra_labels extract_kubernetes_labels insecure_tls line_format remove_keys tenant url",
    secret: "ca_cert cert key password username",
    defaults: { line_format: "json" },
    sections: { labels: { name: "label", open: true } },
  },
  s3: {
    plain: `acl auto_create_bucket aws_iam_retries check_apikey_on_start check_bucket check_object compute_checksums
      enable_transfer_acceleration force_path_style grant_full_control grant_read grant_read_acp grant_write_acp
      hex_random_length index_format overwrite path proxy_uri s3_bucket s3_endpoint s3_metadata s3_object_key_format
      s3_region signature_version sse_customer_algorithm sse_customer_key sse_customer_key_md5 ssekms_key_id
      ssl_verify_peer storage_class store_as use_bundled_cert use_server_side_encryption warn_for_delay`,
    secret: "aws_key_id aws_sec_key",
    required: "s3_bucket",
    defaults: { s3_object_key_format: "%{path}%{time_slice}_%{uuid_hash}_%{index}.%{file_extension}" },
    sections: { format },
  },
};

export function wordsOf(text = ""): string[] {
  return text.split(/\s+/).filter(Boolean);
}

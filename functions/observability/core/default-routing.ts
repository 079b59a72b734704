/** Alertmanager's configuration until someone gives another: everything goes to Opni's hook. */
export const DEFAULT_ROUTING = {
  route: {
    receiver: "opni.hook",
    group_by: ["alertname"],
    group_wait: "30s",
    group_interval: "5m",
    repeat_interval: "1h",
  },
  receivers: [{ name: "opni.hook", webhook_configs: [{ url: "http://127.0.0.1:3000/opni/hook" }] }],
  inhibit_rules: [
    {
      source_match: { severity: "critical" },
      target_match: { severity: "warning" },
      equal: ["alertname", "dev", "instance"],
    },
  ],
};

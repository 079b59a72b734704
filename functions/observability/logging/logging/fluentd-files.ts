import { FORWARD_PORT } from "../fluent-bit-syntax.ts";
import { discard } from "../fluentd/compiler.ts";
import { render, type Directive } from "../fluentd/syntax.ts";
import { scrapeOf, type Scrape } from "./agent.ts";
import type { Fluentd } from "./kind.ts";

export const ETC = "/fluentd/etc/";
export const APP_CONFIG = "/fluentd/app-config/";
export const TLS_FILES = "/fluentd/tls/";
export const RPC_ENDPOINT = "127.0.0.1:24444";

export function fluentdScrape(spec: Fluentd): Scrape | undefined {
  return scrapeOf(spec, 24231, "/metrics");
}

export function sourceOf({ tls }: Fluentd): Directive {
  const files = {
    ca_path: `${TLS_FILES}ca.crt`,
    cert_path: `${TLS_FILES}tls.crt`,
    private_key_path: `${TLS_FILES}tls.key`,
  };
  const secured = [
    { name: "transport", argument: "tls", parameters: { ...files, client_cert_auth: true } },
    { name: "security", parameters: { self_hostname: "fluentd", shared_key: tls?.sharedKey ?? "" } },
  ];
  const parameters = { "@type": "forward", "@id": "main", bind: "0.0.0.0", port: FORWARD_PORT };
  return { name: "source", parameters, sections: tls?.enabled ? secured : [] };
}

/** The files around the compiled configuration, which is read from `generated`. */
export function baseFiles(spec: Fluentd, generated: string): Record<string, string> {
  const workers = spec.workers || 1;
  const system = {
    rpc_endpoint: RPC_ENDPOINT,
    log_level: spec.logLevel || "info",
    workers,
    // The buffers of several workers have no path of their own, and go below this.
    root_dir: workers > 1 ? "/buffers" : undefined,
  };
  const scrape = fluentdScrape(spec);
  const monitors = scrape
    ? [
        { "@type": "prometheus", port: scrape.port, metrics_path: scrape.path },
        { "@type": "prometheus_monitor" },
        { "@type": "prometheus_output_monitor" },
      ]
    : [];
  const ownLog = discard("main-fluentd-log", "fluent.*", spec.fluentLogDestination || undefined);
  const included = [`${ETC}input.conf`, generated, `${ETC}devnull.conf`, `${ETC}fluentlog.conf`];
  return {
    "fluent.conf": included.map((path) => `@include ${path}\n`).join(""),
    "input.conf": render([
      { name: "system", parameters: system },
      ...monitors.map((parameters) => ({ name: "source", parameters })),
    ]),
    "devnull.conf": render([discard("main-no-output")]),
    "fluentlog.conf": render([{ name: "label", argument: "@FLUENT_LOG", sections: [ownLog] }]),
  };
}

import { existsSync } from "node:fs";
import { cp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { packageRoot } from "../../../../infra/project/own-package.ts";
import { startApiProxy } from "../../../support/api-proxy.ts";
import { writeKey } from "../../../support/calls.ts";
import { watchbill, type Servers } from "../../../support/replica.ts";
import { PROCESS_AGENT } from "../checker/audit-log.ts";
import { TIMEOUT_MS } from "../project/terms.ts";
import { portOf, type Link } from "./link.ts";
import { createProcess } from "./process.ts";
import type { Site } from "./site.ts";

const manifest = (release: number) => ({
  service: "faults",
  packs: { tenancy: {}, batch: {} },
  functions: {
    local: { handler: "local.ts", timeout: TIMEOUT_MS.local / 1000, settings: { release } },
    remote: { handler: "remote.ts", timeout: TIMEOUT_MS.remote / 1000, settings: { release } },
    validator: { handler: "validator.ts" },
  },
});

/** Three replicas with every role, and one host for the function `remote`. Each has links of its own. None is started. */
export async function createFleet(site: Site, servers: Servers, onCrash: (problem: string) => void) {
  const inSite = (...path: string[]) => join(site.directory, ...path);
  const config = inSite("project", "serverless.yml");
  await cp(join(packageRoot, "test/faults/run/project"), inSite("project"), { recursive: true });
  const keyFile = await writeKey(site.directory);
  let release = 0;
  const main = () => inSite(`release-${release}`, "app/main.mjs");

  /** Processes run this release from their next start. They run an image's files, which start much sooner. */
  async function publish(next: number) {
    const out = inSite(`release-${next}`);
    await writeFile(config, JSON.stringify(manifest(next)));
    if (!existsSync(out)) await watchbill(servers, "build", "--config", config, "--out", out);
    release = next;
  }
  await publish(1);
  await watchbill(servers, "install", "--config", config);

  async function member(name: string, args: string[], env: Record<string, string> = {}) {
    const proxy = await startApiProxy(servers.kubeconfig, inSite(`${name}.kubeconfig`));
    site.onClose(proxy.stop);
    proxy.always(({ response }) => {
      response.req.headers["user-agent"] = PROCESS_AGENT + name;
      proxy.calls.length = 0;
    });
    const toApi = await site.link(portOf(proxy.url));
    const direct = await readFile(proxy.kubeconfig, "utf8");
    await writeFile(proxy.kubeconfig, direct.replace(proxy.url, `http://${toApi.address}`));
    const port = await site.port(name);
    const process = createProcess({
      name,
      url: `http://127.0.0.1:${port}`,
      logFile: inSite(`${name}.log`),
      args: () => [main(), ...args, `--port=${port}`],
      env: { ...servers.env, ...env, KUBECONFIG: proxy.kubeconfig, WATCHBILL_KEY_FILE: keyFile },
      onCrash,
    });
    site.onClose(() => process.end("SIGKILL"));
    return Object.assign(process, { proxy, toApi });
  }

  const host = await member("host", ["serve", "--functions=remote"]);

  async function replica(name: string) {
    const toNats: Link[] = [];
    for (const url of servers.natsUrl.split(",")) toNats.push(await site.link(portOf(url)));
    const toHost = await site.link(portOf(host.url));
    const endpoints = inSite(`${name}.endpoints.json`);
    await writeFile(endpoints, JSON.stringify({ remote: { url: `http://${toHost.address}` } }));
    const webhookPort = await site.port(`${name}-webhook`);
    const toWebhook = await site.link(webhookPort);
    const webhook = [`--webhook-url=https://${toWebhook.address}`, `--webhook-listen=127.0.0.1:${webhookPort}`];
    const env = { NATS_URL: toNats.map(({ address }) => `nats://${address}`).join() };
    const process = await member(name, ["run", `--endpoints=${endpoints}`, ...webhook], env);
    return Object.assign(process, { toNats, toHost, toWebhook });
  }
  const replicas = [await replica("replica-0"), await replica("replica-1"), await replica("replica-2")];

  return { config, host, replicas, processes: [host, ...replicas], publish, release: () => release };
}

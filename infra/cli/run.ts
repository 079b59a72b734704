import { readEndpoints } from "../calls/endpoints-file.ts";
import { openRemotes } from "../calls/remotes.ts";
import { declaredCrds, needsConversion } from "../crds/declared.ts";
import { openApi } from "../kube/open.ts";
import { supervise } from "../loops/supervise.ts";
import { aborted, pause, together } from "../loops/waiting.ts";
import { Bus } from "../nats/bus.ts";
import { openService } from "../project/open.ts";
import { functionsOf } from "../project/service.ts";
import type { Role } from "../roles.ts";
import { runRuntime } from "../runtime.ts";
import { serveTelemetry } from "../telemetry/server.ts";
import { createTelemetry, type Telemetry } from "../telemetry/telemetry.ts";
import { startTracing, stopTracing } from "../telemetry/tracing.ts";
import { keepHeartbeat } from "../webhook/presence.ts";
import { natsUrl } from "./environment.ts";
import { hardenProcess } from "./harden.ts";
import { stopSignal } from "./terminal.ts";

export interface RunFlags {
  config: string;
  roles: Role[];
  port?: number;
  address: string;
  logLevel: string;
  apiBudget: number;
  historyMaxAge?: number;
  historyMaxBytes?: number;
  webhookUrl?: URL;
  webhookListen?: { host: string; port: number };
  webhookCertDir?: string;
  webhookClientCa?: string;
  namespace?: string;
  endpoints?: string;
  keyFile?: string;
  cacheListen?: { host: string; port: number };
  webhookExempt?: string[];
}

export async function run(flags: RunFlags): Promise<void> {
  const stop = stopSignal();
  // Under `dev`, which may have been killed.
  process.on("disconnect", () => stop.abort());
  const { roles, port, address, apiBudget } = flags;
  const runsFunctions = roles.includes("dispatcher") || roles.includes("webhook");
  const service = runsFunctions ? await openService(flags.config) : undefined;
  const telemetry = createTelemetry(flags.logLevel);
  await startTracing(service?.name ?? "watchbill", telemetry.log);
  const api = await openApi(process.env.KUBECONFIG, telemetry.metrics);
  const admits = roles.includes("webhook") && service;
  const url = admits ? flags.webhookUrl : undefined;
  const unserved = admits && !url ? admits.admission.map(({ name }) => name) : [];
  const unconverted = admits && !url && declaredCrds(admits).some(({ source }) => needsConversion(source));
  if ((unserved.length > 0 || unconverted) && roles.length === 1)
    throw new Error("the webhook role needs --webhook-url");
  const endpoints = flags.endpoints ? await readEndpoints(flags.endpoints) : {};
  // So a URL that is itself a secret, and the place of a key, need not be in serverless.yml.
  if (service) service.sinks = service.sinks.map((sink) => (sink.url ? { ...sink, ...endpoints[sink.name] } : sink));
  const dispatched =
    service && roles.includes("dispatcher") ? [...service.functions, ...service.sinks.filter((sink) => !sink.url)] : [];
  const remotes =
    service &&
    (await openRemotes(
      {
        ...flags,
        service: service.name,
        functions: [...dispatched, ...(url ? service.admission : [])],
        endpoints,
        telemetry,
      },
      stop.signal,
    ));
  // Admission must work while NATS is down, even from the start, and a process with /readyz can say what it waits for.
  const isPatient = url || port !== undefined;
  const bus = isPatient
    ? connectPatiently(natsUrl(), telemetry, stop.signal)
    : Promise.resolve(await Bus.connect(natsUrl()));
  if (unserved.length > 0)
    telemetry.log.warn({ functions: unserved }, "admission functions are not served without --webhook-url");
  if (unconverted) telemetry.log.warn("kinds are not converted between versions without --webhook-url");
  if (port !== undefined) await serveTelemetry(telemetry, port, address);
  hardenProcess(service ? functionsOf(service) : [], telemetry);

  const webhook = url && (await import("../webhook/webhook.ts"));
  const history = { maxAgeMs: flags.historyMaxAge, maxBytes: flags.historyMaxBytes };
  const starting = telemetry.health.register("nats");
  process.send?.("started");
  void announceReadiness(telemetry, stop.signal, { service: service?.name, roles });
  await together(stop.signal, [
    async (signal) => {
      const connected = await Promise.race([bus, aborted(signal)]);
      starting.remove();
      if (!connected) return;
      await runRuntime({ bus: connected, api, telemetry, roles, service, remotes, history, apiBudget }, signal);
      // That returns at once if the webhook is all there is to run.
      if (url) await keepHeartbeat(connected, telemetry, signal);
    },
    async (signal) => {
      if (!webhook || !service) return;
      const { namespace, webhookCertDir: certificateFolder, webhookClientCa: clientAuthorityFile } = flags;
      await webhook.runWebhook(
        {
          api,
          bus,
          telemetry,
          service,
          remotes,
          url,
          listen: flags.webhookListen,
          namespace,
          exempt: flags.webhookExempt,
          certificateFolder,
          clientAuthorityFile,
        },
        signal,
      );
    },
  ]);
  await stopTracing();
  telemetry.log.info("stopped");
}

async function connectPatiently(url: string, telemetry: Telemetry, stop: AbortSignal): Promise<Bus | undefined> {
  let bus: Bus | undefined;
  await supervise("nats-connection", telemetry, stop, async () => void (bus = await Bus.connect(url)));
  return bus;
}

async function announceReadiness({ health, log }: Telemetry, stop: AbortSignal, fields: object): Promise<void> {
  do await pause(20, stop);
  while (!stop.aborted && health.problems().length > 0);
  if (stop.aborted) return;
  log.info(fields, "ready");
  process.send?.("ready");
}

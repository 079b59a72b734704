import { readFile } from "node:fs/promises";
import { isApiError, messageOf } from "../../shared/index.ts";
import type { Admitter, Court } from "../admission/judge.ts";
import { Planner } from "../admission/planner.ts";
import { VerdictLog } from "../admission/verdict-log.ts";
import { RemoteAdmitter } from "../calls/remote-admission.ts";
import type { Remotes } from "../calls/remotes.ts";
import { declaredCrds, needsConversion } from "../crds/declared.ts";
import { crdNameOf } from "../crds/manifest.ts";
import { ConnectionError, type ApiClient } from "../kube/client.ts";
import { Inquirer } from "../kube/inquiries.ts";
import { supervise } from "../loops/supervise.ts";
import { aborted, createController, pause } from "../loops/waiting.ts";
import type { Bus } from "../nats/bus.ts";
import { digest } from "../nats/subjects.ts";
import type { Service } from "../project/service.ts";
import { WarmCache } from "../reading/warm-cache.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { ownCertificates } from "./certificates.ts";
import { Configuration, TOKEN } from "./configuration.ts";
import { Conversion } from "./conversion.ts";
import { entriesOf, PLATFORM_NAMESPACE, timeoutSecondsOf } from "./entries.ts";
import { announcePresence } from "./presence.ts";
import { WebhookServer } from "./server.ts";
import { suppliedCertificates } from "./supplied-certificates.ts";

const ALIGN_EVERY_MS = 1000;
const STEP_WITHIN_MS = 8000;
const FIRST_PLANS_WITHIN_MS = 2000;
const REREAD_EVERY_MS = 100;
/** The API server gives a TLS handshake this long. */
const HANDSHAKE_SECONDS = 10;

export interface WebhookOptions {
  api: ApiClient;
  /** May take for ever: admission does not wait for it. */
  bus: Promise<Bus | undefined>;
  telemetry: Telemetry;
  service: Service;
  remotes?: Remotes;
  url: URL;
  /** Where to listen, if the URL is that of a Service or load balancer. */
  listen?: { host: string; port: number };
  /** Holds the certificates' Secret, and is exempt from admission. */
  namespace?: string;
  /** More namespaces that are exempt: those of the pods on the way to the functions. */
  exempt?: string[];
  /** Supplied certificates, in place of our own. */
  certificateFolder?: string;
  certificateLifetimeMs?: number;
  /** With it, a caller must also show a client certificate from this authority. */
  clientAuthorityFile?: string;
  /** It replaces the replica that converts now, and so takes over without waiting for that to stop. */
  supersedes?: boolean;
}

/**
 * Serves a service's admission functions and conversions until `stop` aborts, and leaves no admission webhook that
 * nobody answers.
 */
export async function runWebhook(options: WebhookOptions, stop: AbortSignal): Promise<void> {
  const { api, telemetry, service, url, namespace = PLATFORM_NAMESPACE, certificateFolder } = options;
  const version = digest(JSON.stringify(service.admission.map((fn) => [fn.name, fn.version])));
  const configurations = (["validator", "mutator"] as const).map(
    (type) => new Configuration(api, type, { service: service.name, version, origin: url.origin }),
  );
  const readAll = (signal: AbortSignal): Promise<unknown> =>
    Promise.all(configurations.map((each) => each.read(signal)));
  const whenConnected = async (signal: AbortSignal, use: (bus: Bus) => Promise<void>): Promise<void> => {
    const bus = await Promise.race([options.bus, aborted(signal)]);
    if (bus) await use(bus);
  };
  const converted = new Map(
    declaredCrds(service).flatMap(({ source }) => (needsConversion(source) ? [[crdNameOf(source), source]] : [])),
  );
  if (service.admission.length + converted.size === 0) {
    // Earlier code may have had some.
    await supervise("webhook", telemetry, stop, async () => {
      await readAll(stop);
      for (const each of configurations) await each.align([], "", stop);
    });
    return whenConnected(stop, (bus) => announcePresence(bus, service.name, false, stop));
  }

  const starting = telemetry.health.register("webhook-listener");
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const cache = new WarmCache(api, telemetry, service);
  const court: Court<WarmCache> = { service, telemetry, inquirer: new Inquirer(api), cache };
  const remotes = new Map<Admitter, RemoteAdmitter>();
  for (const fn of service.admission) {
    const remote = options.remotes?.functions.get(fn.name);
    if (remote) remotes.set(fn, new RemoteAdmitter(fn, remote, options.remotes!.cache, cache, telemetry.log));
  }
  const planner = new Planner(court, remotes);
  const verdicts = new VerdictLog(court);
  const certificates = certificateFolder
    ? suppliedCertificates(certificateFolder)
    : ownCertificates(api, { namespace, service: service.name, host, lifetimeMs: options.certificateLifetimeMs });
  const conversions = [...converted.values()].map(
    (source) => new Conversion(api, telemetry, source, url.origin, options.supersedes),
  );
  const distrustTokens = (): void => configurations.forEach((each) => each.distrustToken());
  const knows = (token: string): boolean => configurations.some((each) => each.accepts(token));
  const functionsOf = ({ type }: Configuration): Admitter[] =>
    service.admission.filter(({ definition }) => definition.type === type);
  let rereading: Promise<unknown> | undefined;
  let bundle = "";

  const server = new WebhookServer({
    court,
    remotes,
    verdicts,
    conversions,
    version,
    leaving: stop,
    clientAuthority: await readClientAuthority(options.clientAuthorityFile),
    isCovered: (token) =>
      configurations
        .filter((each) => each.accepts(token))
        .every((each) =>
          functionsOf(each).every((fn) => planner.hooksOf(fn)?.length === 0 || each.entriesOf(fn.name).length > 0),
        ),
    onAbandoned: distrustTokens,
    async admits(token) {
      if (!TOKEN.test(token)) return false;
      if (knows(token)) return true;
      // Another replica may just have replaced it. Strangers share one look, so they cannot flood the API server.
      await (rereading ??= pause(REREAD_EVERY_MS)
        .then(() => ((rereading = undefined), readAll(AbortSignal.timeout(STEP_WITHIN_MS))))
        .catch(() => {}));
      return knows(token);
    },
  });

  async function refresh(signal: AbortSignal): Promise<void> {
    // In this order, a write cannot bring back a bundle that another replica has replaced.
    await Promise.all([readAll(signal), ...conversions.map((each) => each.read(signal))]);
    const identity = await certificates(
      [...configurations, ...conversions].flatMap((each) => each.bundles),
      signal,
    );
    server.present(identity);
    bundle = identity.bundle;
  }

  async function align(signal: AbortSignal): Promise<void> {
    await refresh(signal);
    await Promise.all([alignAdmission(signal), ...conversions.map((each) => each.align(bundle, signal))]);
  }

  async function alignAdmission(signal: AbortSignal): Promise<void> {
    for (const configuration of configurations) {
      const entries = functionsOf(configuration).flatMap((fn) => {
        const hooks = planner.hooksOf(fn);
        return hooks
          ? entriesOf(service, [namespace, ...(options.exempt ?? [])], fn, hooks)
          : configuration.entriesOf(fn.name);
      });
      await configuration.align(entries, bundle, signal);
    }
  }

  async function stayAligned(working: () => void): Promise<void> {
    while (!stop.aborted) {
      const changed = planner.changed.wait(stop, ALIGN_EVERY_MS);
      const { complete } = planner;
      try {
        await align(AbortSignal.timeout(STEP_WITHIN_MS));
        if (complete) working();
      } catch (error) {
        // If we cannot reach the API server, its calls may not reach us.
        if (error instanceof ConnectionError) distrustTokens();
        // Another replica got there first.
        if (!isApiError(error, 409)) throw error;
      }
      await changed;
    }
  }

  // A port that is open before it has a certificate would fail the calls that a load balancer sends to it.
  await supervise("webhook", telemetry, stop, () => refresh(stop));
  if (stop.aborted) {
    for (const each of conversions) each.close();
    return starting.remove();
  }
  const { listen = { host, port: Number(url.port || 443) } } = options;
  await server.listen(listen.host, listen.port).catch((cause: unknown) => {
    throw new Error(`cannot listen at ${listen.host}:${listen.port}: ${messageOf(cause)}`, { cause });
  });

  const [closed, recorded] = [createController(), createController()];
  const background = Promise.all([
    planner.run(stop),
    verdicts.run(closed.signal).then(() => recorded.abort()),
    whenConnected(recorded.signal, (bus) => cache.run(bus, recorded.signal)),
    whenConnected(stop, (bus) => announcePresence(bus, service.name, true, stop)),
    // Calls that time out meanwhile may leave no sign here.
    onStall(1000 * Math.min(HANDSHAKE_SECONDS, ...service.admission.map(timeoutSecondsOf)), stop, distrustTokens),
  ]);
  // Registering sooner would take away the last version's webhooks before ours are there to replace them.
  const patience = AbortSignal.timeout(FIRST_PLANS_WITHIN_MS);
  while (!planner.complete && !patience.aborted && !stop.aborted) await planner.changed.wait(patience);
  starting.remove();
  await supervise("webhook", telemetry, stop, stayAligned);

  const deadline = AbortSignal.timeout(STEP_WITHIN_MS);
  await Promise.all(configurations.map((each) => each.leave(bundle, deadline))).catch((error: unknown) =>
    telemetry.log.error(
      { error: messageOf(error) },
      `could not withdraw the webhook configurations watchbill-${service.name}`,
    ),
  );
  await server.close();
  for (const each of conversions) each.close();
  closed.abort();
  await background;
  cache.want([], []);
}

async function readClientAuthority(file: string | undefined): Promise<string | undefined> {
  if (file === undefined) return undefined;
  const pem = await readFile(file, "utf8");
  // An empty file must not switch the check off.
  if (!pem.includes("-----BEGIN CERTIFICATE-----")) throw new Error(`${file} holds no certificate`);
  return pem;
}

/** Calls back whenever this process has been blocked or suspended for about that long. */
async function onStall(milliseconds: number, signal: AbortSignal, callback: () => void): Promise<void> {
  while (!signal.aborted) {
    const before = performance.now();
    await pause(250, signal);
    if (performance.now() - before > milliseconds) callback();
  }
}

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import type { TLSSocket } from "node:tls";
import { isApiError } from "../../shared/index.ts";
import type { Court } from "../admission/judge.ts";
import { Planner } from "../admission/planner.ts";
import { VerdictLog } from "../admission/verdict-log.ts";
import type { ApiClient } from "../kube/client.ts";
import { Inquirer } from "../kube/inquiries.ts";
import { messageOf, supervise } from "../loops/supervise.ts";
import { aborted, createController, pause } from "../loops/waiting.ts";
import type { Bus } from "../nats/bus.ts";
import { digest } from "../nats/subjects.ts";
import type { Service } from "../project/service.ts";
import { WarmCache } from "../reading/warm-cache.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { ownCertificates, suppliedCertificates, type Identity } from "./certificates.ts";
import { Configuration } from "./configuration.ts";
import { entriesOf, PLATFORM_NAMESPACE } from "./entries.ts";
import { createWebhookServer } from "./server.ts";

const ALIGN_EVERY_MS = 1000;
/** How long the API server may take to notice a changed configuration. */
const SETTLE_MS = 300;
const LEAVE_WITHIN_MS = 5000;

export interface WebhookOptions {
  api: ApiClient;
  /** May take for ever: admission does not wait for it. */
  bus: Promise<Bus | undefined>;
  telemetry: Telemetry;
  service: Service;
  url: URL;
  /** Holds the certificates' Secret, and is exempt from admission. */
  namespace?: string;
  /** Supplied certificates, in place of our own. */
  certificateFolder?: string;
  certificateLifetimeMs?: number;
  /** With it, a caller must also show a client certificate from this authority. */
  clientAuthorityFile?: string;
}

/** Serves a service's admission functions until `stop` aborts, and leaves no webhook that nobody answers. */
export async function runWebhook(options: WebhookOptions, stop: AbortSignal): Promise<void> {
  const {
    api,
    telemetry,
    service,
    url,
    namespace = PLATFORM_NAMESPACE,
    certificateFolder,
    clientAuthorityFile,
  } = options;
  const check = telemetry.health.register("webhook");
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const version = digest(JSON.stringify(service.admission.map((fn) => [fn.name, fn.version])));
  const court: Court = {
    service,
    telemetry,
    inquirer: new Inquirer(api),
    cache: new WarmCache(api, telemetry, service.namespaces),
  };
  const planner = new Planner(court);
  const verdicts = new VerdictLog(court);
  const configurations = (["validator", "mutator"] as const).map(
    (type) => new Configuration(api, type, { service: service.name, version, origin: url.origin }),
  );
  if (service.admission.length === 0) {
    // Earlier code may have had some.
    await supervise("webhook-configuration", telemetry, stop, async () => {
      for (const each of configurations) await each.read(stop).then(() => each.align([], "", stop));
    });
    return check.remove();
  }
  const certificates = certificateFolder
    ? suppliedCertificates(certificateFolder)
    : ownCertificates(api, { namespace, service: service.name, host, lifetimeMs: options.certificateLifetimeMs });
  const over = createController();
  const readAll = (signal: AbortSignal): Promise<unknown> =>
    Promise.all(configurations.map((each) => each.read(signal)));
  let identity: Identity | undefined;
  let rereading: Promise<unknown> | undefined;

  const ca = clientAuthorityFile && (await readFile(clientAuthorityFile, "utf8"));
  const knows = (token: string): boolean => configurations.some((each) => each.accepts(token));
  const server = createWebhookServer(
    {
      court,
      verdicts,
      version: () => (stop.aborted ? undefined : version),
      onAbandoned: () => configurations.forEach((each) => each.distrustToken()),
      async admits(token, { socket }) {
        if (ca && !(socket as TLSSocket).authorized) return false;
        if (knows(token)) return true;
        // Another replica may just have replaced it. Strangers share one look, so they cannot flood the API server.
        await (rereading ??= pause(SETTLE_MS / 3)
          .then(() => ((rereading = undefined), readAll(over.signal)))
          .catch(() => {}));
        return knows(token);
      },
    },
    { requestCert: !!ca, rejectUnauthorized: false },
  );
  await once(server.listen(Number(url.port || 443), host), "listening").catch((cause: unknown) => {
    throw new Error(`cannot listen at ${url.origin}: ${messageOf(cause)}`, { cause });
  });

  async function align(): Promise<void> {
    // In this order, a write can never bring back a bundle that another replica has replaced.
    await readAll(stop);
    const next = await certificates((authority) => configurations.every((each) => each.trusts(authority)), stop);
    if (next.cert !== identity?.cert) server.setSecureContext({ cert: next.cert, key: next.key, ca });
    identity = next;
    for (const configuration of configurations) {
      const entries = service.admission
        .filter(({ definition }) => definition.type === configuration.type)
        .flatMap((fn) => {
          const hooks = planner.hooksOf(fn);
          return hooks ? entriesOf(service, namespace, fn, hooks) : configuration.entriesOf(fn.name);
        });
      await configuration.align(entries, next.bundle, over.signal);
    }
  }

  const background = Promise.all([
    planner.run(stop),
    verdicts.run(over.signal),
    Promise.race([options.bus, aborted(over.signal)]).then((bus) => bus && court.cache.run(bus, over.signal)),
  ]);
  await supervise("webhook-configuration", telemetry, stop, async (working) => {
    check.remove();
    while (!stop.aborted) {
      const changed = planner.changed.wait(stop, ALIGN_EVERY_MS);
      const planned = service.admission.every((fn) => planner.hooksOf(fn));
      try {
        await align();
        if (planned) working();
      } catch (error) {
        // Another replica got there first.
        if (!isApiError(error, 409)) throw error;
      }
      await changed;
    }
  });

  const deadline = AbortSignal.timeout(LEAVE_WITHIN_MS);
  await Promise.all(configurations.map(async (each) => identity && each.leave(identity.bundle, deadline))).catch(
    (error: unknown) =>
      telemetry.log.error(
        { error: messageOf(error) },
        `could not withdraw the webhook configurations watchbill-${service.name}`,
      ),
  );
  await pause(SETTLE_MS);
  const closed = once(server.close(), "close");
  const idle = setInterval(() => server.closeIdleConnections(), 20);
  await Promise.race([closed, aborted(deadline)]);
  clearInterval(idle);
  server.closeAllConnections();
  await verdicts.flush().catch(() => telemetry.log.error("some verdicts went unrecorded, since NATS is down"));
  over.abort();
  await background;
}

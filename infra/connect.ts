import { InformerFactory, type InformerDefaults, type Kind } from "../shared/index.ts";
import type { ApiClient } from "./kube/client.ts";
import type { NatsAccess } from "./nats/access.ts";
import { Bus } from "./nats/bus.ts";
import { openPlatform, type Platform } from "./nats/layout.ts";
import { digest } from "./nats/subjects.ts";
import { registrationKey, type Registration } from "./state/registry.ts";
import { stateSource } from "./state/source.ts";
import { Store } from "./state/store.ts";

const RENEW_EVERY_MS = 60_000;
const REGISTRATION_LASTS_MS = 600_000;
/** No service can have this name. */
const INFORMERS = "_informers";

export interface Connection {
  informers: InformerFactory;
  close(): Promise<void>;
}

/**
 * Gives informers that read from NATS, for a program that is not a function. It asks the bridge for any kind that
 * nobody watches yet. `KUBECONFIG` is needed only for objects too large for NATS.
 */
export async function connect({
  natsUrl = process.env.NATS_URL,
  natsAccess,
  ...defaults
}: InformerDefaults & { natsUrl?: string; natsAccess?: NatsAccess } = {}): Promise<Connection> {
  if (!natsUrl) throw new TypeError("connect needs natsUrl, or NATS_URL in the environment");
  const bus = await Bus.connect(natsUrl, natsAccess);
  const wanted = new Map<string, { kind: Kind; askedAt: number; epoch: string }>();
  let api: Promise<ApiClient> | undefined;

  async function ask({ control }: Platform, kind: Kind): Promise<void> {
    const key = registrationKey(INFORMERS, digest(JSON.stringify(kind)));
    const last = wanted.get(key);
    if (last?.epoch === control.epoch && Date.now() - last.askedAt < RENEW_EVERY_MS / 2) return;
    const expiresAt = new Date(Date.now() + REGISTRATION_LASTS_MS).toISOString();
    await control.put(key, { kinds: [kind], expiresAt } satisfies Registration);
    wanted.set(key, { kind, askedAt: Date.now(), epoch: control.epoch });
  }

  const openApi = async (): Promise<ApiClient> => (await import("./kube/open.ts")).openApi(process.env.KUBECONFIG);

  const source = stateSource(async (kind) => {
    const platform = await openPlatform(bus, "read");
    await ask(platform, kind);
    return new Store(platform.state, () => (api ??= openApi()));
  });
  const renewal = setInterval(() => {
    openPlatform(bus, "read")
      .then((platform) => Promise.all([...wanted.values()].map(({ kind }) => ask(platform, kind))))
      // The informers report trouble with NATS themselves.
      .catch(() => {});
  }, RENEW_EVERY_MS);

  const informers = new InformerFactory(source, defaults);
  return {
    informers,
    async close() {
      clearInterval(renewal);
      await informers.shutdown();
      await Promise.allSettled([bus.close(), api?.then((client) => client.close())]);
    },
  };
}

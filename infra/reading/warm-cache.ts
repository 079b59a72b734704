import type { Index, Kind, ObjectSource } from "../../shared/index.ts";
import { familyOf, wantedWatches } from "../bridge/wanted.ts";
import type { ApiClient } from "../kube/client.ts";
import { supervise } from "../loops/supervise.ts";
import { Bell, onAbort, pause, together } from "../loops/waiting.ts";
import type { Bus } from "../nats/bus.ts";
import { guardStreams, openPlatform, type Platform } from "../nats/layout.ts";
import { digest, watchId } from "../nats/subjects.ts";
import type { Service } from "../project/service.ts";
import type { Checkpoint } from "../state/checkpoint.ts";
import { Directory } from "../state/directory.ts";
import { registrationKey, REGISTRY, type Registration } from "../state/registry.ts";
import { stateSource } from "../state/source.ts";
import { Store } from "../state/store.ts";
import { Health } from "../telemetry/health.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { CacheViews, indexId } from "./cache-views.ts";

const SECRETS_EVERY_MS = 5000;
const RENEW_EVERY_MS = 60_000;
const REGISTRATION_LASTS_MS = 600_000;

/** The webhook's cache: it has the bridge watch what admission functions read, and follows how those watches do. */
export class WarmCache extends CacheViews {
  /** Undefined while NATS cannot be reached. */
  platform: Platform | undefined;
  protected readonly source: ObjectSource;
  #open: { store: Store; directory: Directory } | undefined;
  #wanted: Required<Pick<Registration, "kinds" | "secrets">> = { kinds: [], secrets: [] };
  readonly #changed = new Bell();

  constructor(
    private readonly api: ApiClient,
    private readonly telemetry: Telemetry,
    readonly service: Pick<Service, "name" | "namespaces">,
  ) {
    super(telemetry.log);
    const open = (): Promise<Store> =>
      this.#open ? Promise.resolve(this.#open.store) : Promise.reject(new Error("NATS is down"));
    this.source = stateSource(open, service.namespaces);
  }

  get store(): Store | undefined {
    return this.#open?.store;
  }

  /** Says what to keep cached from now on, and which other kinds have secret fields that the bridge must hear of. */
  want(reads: readonly Kind[], indexes: readonly Index[], withSecrets: readonly Kind[] = []): void {
    const wanted = { kinds: distinct([...reads, ...indexes.map(({ kind }) => kind)]), secrets: distinct(withSecrets) };
    if (JSON.stringify(wanted) !== JSON.stringify(this.#wanted)) {
      this.#wanted = wanted;
      this.#changed.ring();
    }
    this.keep(wanted.kinds.map(watchId), indexes.map(indexId));
    this.warm(indexes);
  }

  /** Keeps the wanted kinds watched until the signal aborts. */
  async run(bus: Bus, signal: AbortSignal): Promise<void> {
    await supervise("admission-cache", this.telemetry, signal, async (working) => {
      const platform = (this.platform = await openPlatform(bus, "create"));
      await together(signal, [
        (scope) => guardStreams([platform.state, platform.control], scope),
        async (scope) => {
          for (; !scope.aborted; await pause(SECRETS_EVERY_MS, scope)) {
            const registry = await platform.control.entries<Registration>(REGISTRY, scope);
            const watched = wantedWatches([...registry.values()].map(({ value }) => value));
            const withSecrets = [...watched.values()].filter(({ secret }) => secret.length > 0);
            this.secrets = Object.fromEntries(withSecrets.map((kind) => [familyOf(kind), kind.secret]));
          }
        },
        async (scope) => {
          while (!scope.aborted) await this.#follow(platform, scope, working);
        },
      ]).finally(() => (this.#open = this.platform = undefined));
    });
  }

  protected working(id: string): Checkpoint | undefined {
    const { directory } = this.#open ?? {};
    return directory?.available(id) && directory.steadyFor(id) > 0 ? directory.checkpoint(id) : undefined;
  }

  /** Registers the wanted kinds and follows their watches, until others are wanted. */
  async #follow(platform: Platform, signal: AbortSignal, working: () => void): Promise<void> {
    const { kinds, secrets } = this.#wanted;
    const store = new Store(platform.state, () => Promise.resolve(this.api));
    const directory = new Directory(store, platform.control, new Map(kinds.map((kind) => [watchId(kind), { kind }])));
    const outdated = new AbortController();
    const unlink = onAbort(signal, () => outdated.abort());
    void this.#changed.wait(outdated.signal).then(() => outdated.abort());
    this.#open = { store, directory };
    await together(outdated.signal, [
      // A watch that has stopped is the bridge's to report: here it only means live reads.
      (scope) => directory.follow(new Health(), scope, working),
      async (scope) => {
        for (; kinds.length + secrets.length > 0 && !scope.aborted; await pause(RENEW_EVERY_MS, scope)) {
          const registration: Registration = {
            kinds,
            secrets,
            expiresAt: new Date(Date.now() + REGISTRATION_LASTS_MS).toISOString(),
          };
          // With one more token than a dispatcher's, so that dispatchers do not withdraw it.
          const key = registrationKey(this.service.name, `admission.${digest(JSON.stringify([kinds, secrets]))}`);
          await platform.control.put(key, registration);
        }
      },
    ]).finally(() => {
      unlink();
      outdated.abort();
    });
  }
}

function distinct(kinds: readonly Kind[]): Kind[] {
  const byText = new Map(kinds.map((kind) => [JSON.stringify(kind), kind]));
  return [...byText.keys()].sort().flatMap((text) => byText.get(text) ?? []);
}

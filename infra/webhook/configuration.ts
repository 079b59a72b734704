import { randomBytes, timingSafeEqual } from "node:crypto";
import { isApiError, type KubeObject } from "../../shared/index.ts";
import { canonical } from "../../shared/json.ts";
import type { ApiClient } from "../kube/client.ts";
import { collectionPath, getObject, objectPath, type Resource } from "../kube/resources.ts";
import { clientConfigOf, serviceAt, urlOf, type ClientConfig } from "./client-config.ts";
import { functionOf, type Entry } from "./entries.ts";
import { probe } from "./probe.ts";

const TOKEN_BYTES = 24;
/** How long the API server may go on using a token after it has been replaced. */
const TOKEN_GRACE_MS = 3000;
const TOKEN_LASTS_MS = 24 * 3_600_000;
const PROBE_WITHIN_MS = 1000;
const HEIR_WITHIN_MS = 3000;
const MISSED_PROBES = 2;
/** While another version answers at the URL, the registered one may be about to join the load balancer. */
const MISSED_SHARED_PROBES = 15;
const MERGE_PATCH = "application/merge-patch+json";
const REPLICAS = "watchbill.dev/replicas";
const VERSION = "watchbill.dev/version";

export const TOKEN = new RegExp(`^[0-9a-f]{${2 * TOKEN_BYTES}}$`);

export function configurationName(service: string): string {
  return `watchbill-${service}`;
}

/** The Secret with the service's certificate authorities. The webhook makes it, so it has no owner's label. */
export function authoritySecret(service: string): string {
  return `watchbill-webhook-${service}`;
}

type Stored = KubeObject & { webhooks?: (Entry & { clientConfig: ClientConfig })[] };

/** Where the API server calls, as the configuration has it. */
interface Address {
  origin: string;
  token: string;
  version: string;
  /** The URLs of replicas that could take over. Some may be dead. */
  replicas: string[];
}

/**
 * A service's validating or mutating webhook configuration. It is all that its replicas share, so that admission
 * needs no NATS. The newest replica puts its URL in; the others probe that URL, and take over if it stops answering.
 *
 * The URL holds a random token, which tells the API server from other callers. The API server shows the URL to a
 * requester whose call has failed, so the token is replaced whenever that may have happened.
 *
 * Behind a Kubernetes Service the configuration belongs to the deployment. Replicas only fill it in, and leave it
 * standing when they stop, so that a restart of every pod lets nothing through.
 */
export class Configuration {
  #stored: Stored | undefined;
  #claimed = false;
  #misses = 0;
  #renewAt = 0;
  /** Until when each token is accepted. */
  readonly #tokens = new Map<string, number>();
  readonly #resource: Resource;
  readonly #name: string;
  readonly #deployed: boolean;

  constructor(
    private readonly api: ApiClient,
    readonly type: "validator" | "mutator",
    private readonly self: { service: string; version: string; origin: string },
  ) {
    const kind = `${type === "validator" ? "Validating" : "Mutating"}WebhookConfiguration`;
    const apiVersion = "admissionregistration.k8s.io/v1";
    this.#resource = { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: false, hasStatus: false };
    this.#name = configurationName(self.service);
    this.#deployed = !!serviceAt(self.origin);
  }

  accepts(token: string): boolean {
    const given = Buffer.from(token);
    return [...this.#tokens].some(
      ([known, until]) =>
        performance.now() < until && given.length === known.length && timingSafeEqual(given, Buffer.from(known)),
    );
  }

  /** What the API server has been told to trust, for each webhook. */
  get bundles(): string[] {
    const webhooks = this.#stored?.webhooks ?? [];
    return webhooks.map(({ clientConfig }) => Buffer.from(clientConfig.caBundle ?? "", "base64").toString());
  }

  /** A call may have failed, and its requester has then seen the token. */
  distrustToken(): void {
    this.#renewAt = 0;
  }

  /** What is registered for a function now. */
  entriesOf(functionName: string): Entry[] {
    return this.#stored?.webhooks?.filter((entry) => functionOf(entry) === functionName) ?? [];
  }

  async read(signal: AbortSignal): Promise<void> {
    this.#note(await getObject(this.api, this.#resource, { name: this.#name }, { signal }));
  }

  /** Brings the configuration that was last read into line. A conflict with another replica is thrown. */
  async align(entries: Entry[], bundle: string, signal: AbortSignal): Promise<void> {
    const { origin, version } = this.self;
    const address = this.#address();
    const isOurs = address?.origin === origin && address.version === version;
    if (address && this.#claimed && !isOurs) {
      const found = await probe(address.origin, bundle, address.version, PROBE_WITHIN_MS);
      this.#misses = found === address.version ? 0 : this.#misses + 1;
      if (this.#misses < (found ? MISSED_SHARED_PROBES : MISSED_PROBES)) {
        if (!address.replicas.includes(origin))
          await this.#write({ ...address, replicas: [...address.replicas, origin] }, signal);
        return;
      }
    }
    if (entries.length === 0) await this.#remove(signal);
    else {
      const keepsToken = isOurs && this.#claimed && performance.now() < this.#renewAt && TOKEN.test(address.token);
      const token = keepsToken ? address.token : this.#newToken();
      const others = address?.replicas.filter(
        (other) => other !== origin && (this.#misses === 0 || other !== address.origin),
      );
      const replicas =
        isOurs && address.replicas.includes(origin) ? address.replicas : [...(others ?? []).slice(-32), origin];
      await this.#write({ origin, token, version, replicas }, signal, entries, bundle);
      if (!keepsToken) this.#renewAt = performance.now() + TOKEN_LASTS_MS;
    }
    this.#claimed = true;
    this.#misses = 0;
  }

  /** Points the API server at another replica, or else removes a configuration that is not deployed. */
  async leave(bundle: string, signal: AbortSignal): Promise<void> {
    await this.read(signal);
    const address = this.#address();
    if (!address) return;
    try {
      const heir = await this.#heir(address, bundle);
      if (heir) await this.#write(heir, signal);
      else if (!this.#deployed) await this.#remove(signal);
    } catch (error) {
      if (!isApiError(error, 404, 409)) throw error;
      await this.leave(bundle, signal);
    }
  }

  async #heir(address: Address, bundle: string): Promise<Address | undefined> {
    const { self } = this;
    const others = address.replicas.filter((other) => other !== self.origin);
    // Replicas behind one Service share a URL. This one no longer answers probes there.
    const probes = [...new Set([address.origin, ...others.toReversed(), self.origin])].map(
      (origin) => [origin, probe(origin, bundle, address.version, HEIR_WITHIN_MS)] as const,
    );
    for (const [origin, answer] of probes) {
      const found = await answer;
      if (!found) continue;
      // Only a version's own replicas give it up, since probes can miss one replica among many.
      const version = origin === address.origin && address.version !== self.version ? address.version : found;
      return { ...address, origin, version, replicas: origin === self.origin ? address.replicas : others };
    }
    return undefined;
  }

  #newToken(): string {
    const token = randomBytes(TOKEN_BYTES).toString("hex");
    this.#tokens.set(token, performance.now() + TOKEN_GRACE_MS);
    return token;
  }

  #address(): Address | undefined {
    const { metadata, webhooks = [] } = this.#stored ?? {};
    const url = webhooks[0] && urlOf(webhooks[0].clientConfig);
    if (!url) return undefined;
    const { origin, pathname } = new URL(url);
    const { [VERSION]: version = "", [REPLICAS]: replicas = "" } = metadata?.annotations ?? {};
    return { origin, token: pathname.split("/")[1] ?? "", version, replicas: replicas.split(" ").filter(Boolean) };
  }

  #note(stored: Stored | undefined): void {
    this.#stored = stored;
    const now = performance.now();
    for (const [token, until] of this.#tokens) {
      if (until < now) this.#tokens.delete(token);
      else this.#tokens.set(token, Math.min(until, now + TOKEN_GRACE_MS));
    }
    const token = this.#address()?.token;
    if (token && TOKEN.test(token)) this.#tokens.set(token, Infinity);
  }

  /** Without entries and a bundle, it keeps those that are there. */
  async #write(
    { origin, token, version, replicas }: Address,
    signal: AbortSignal,
    entries?: Entry[],
    bundle?: string,
  ): Promise<void> {
    const stored = this.#stored;
    if (!stored && this.#deployed) {
      throw new Error(`the ${this.#resource.kind} ${this.#name} is missing; deploy the service again`);
    }
    const caBundle = bundle ? Buffer.from(bundle).toString("base64") : stored?.webhooks?.[0]?.clientConfig.caBundle;
    // A Service's path may have no capitals.
    const webhooks = (entries ?? stored?.webhooks ?? []).map((entry) => ({
      ...entry,
      clientConfig: clientConfigOf(
        origin,
        `/${token}/${functionOf(entry)}/${entry.failurePolicy.toLowerCase()}`,
        caBundle,
      ),
    }));
    const annotations = { ...stored?.metadata.annotations, [VERSION]: version, [REPLICAS]: replicas.join(" ") };
    if (stored && canonical([stored.webhooks, stored.metadata.annotations]) === canonical([webhooks, annotations]))
      return;
    const metadata = { name: this.#name, annotations, resourceVersion: stored?.metadata.resourceVersion };
    const request = { body: JSON.stringify({ metadata, webhooks }), signal };
    this.#note(
      await this.api.json(
        stored
          ? {
              ...request,
              method: "PATCH",
              path: objectPath(this.#resource, metadata),
              contentType: MERGE_PATCH,
            }
          : { ...request, method: "POST", path: collectionPath(this.#resource) },
      ),
    );
  }

  async #remove(signal: AbortSignal): Promise<void> {
    if (!this.#stored) return;
    const { name, resourceVersion } = this.#stored.metadata;
    const path = objectPath(this.#resource, { name });
    if (this.#deployed) {
      if (!this.#stored.webhooks) return;
      const body = JSON.stringify({ metadata: { resourceVersion }, webhooks: null });
      return this.#note(await this.api.json({ method: "PATCH", path, body, contentType: MERGE_PATCH, signal }));
    }
    const body = JSON.stringify({ preconditions: { resourceVersion } });
    await this.api.text({ method: "DELETE", path, body, signal }).catch((error: unknown) => {
      if (!isApiError(error, 404)) throw error;
    });
    this.#note(undefined);
  }
}

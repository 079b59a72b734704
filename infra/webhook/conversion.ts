import { formatKey, isApiError, isMapping, messageOf, type CrdSource, type KubeObject } from "../../shared/index.ts";
import { conversionAt, conversionUrlOf, type Convertible } from "../crds/address.ts";
import { Converter } from "../crds/converter.ts";
import { crdNameOf } from "../crds/manifest.ts";
import { CRDS } from "../crds/resource.ts";
import { Refusal } from "../http/refusal.ts";
import type { ApiClient } from "../kube/client.ts";
import { getObject, objectPath } from "../kube/resources.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { probe } from "./probe.ts";

const PROBE_WITHIN_MS = 1000;
const MISSED_PROBES = 2;

interface Review {
  uid: string;
  desiredAPIVersion: string;
  objects: KubeObject[];
}

/**
 * Converts one CRD's objects, and keeps that CRD pointing at a webhook that can. Whoever has the address keeps its
 * authority current; other replicas and services probe it, and take over if it stops answering. The address stays when
 * the last one stops, so that other versions then fail and lose nothing.
 *
 * Trouble with the CRD shows in a health check of its own, and holds up neither admission nor other CRDs.
 */
export class Conversion {
  readonly name: string;
  /** The versions that it converts, as probes are told. */
  readonly versions: string;
  readonly #converter: Converter;
  readonly #check: ReturnType<Telemetry["health"]["register"]>;
  #stored: Convertible | undefined;
  #isRead = false;
  /** A replica that starts need not wait for a second opinion. */
  #misses = MISSED_PROBES - 1;
  #lastFailure: string | undefined;

  constructor(
    private readonly api: ApiClient,
    private readonly telemetry: Telemetry,
    source: CrdSource,
    private readonly origin: string,
    private supersedes = false,
  ) {
    this.name = crdNameOf(source);
    this.versions = source.versions.map(({ name }) => name).join();
    this.#converter = new Converter(source);
    this.#check = telemetry.health.register(`conversion/${this.name}`);
  }

  /** What the API server has been told to trust when it calls this replica. */
  get bundles(): string[] {
    return this.#isOurs() ? [this.#bundle()] : [];
  }

  async read(signal: AbortSignal): Promise<void> {
    this.#isRead = false;
    await this.#reporting(async () => {
      this.#stored = await getObject(this.api, CRDS, { name: this.name }, { signal });
      this.#isRead = true;
    });
  }

  /** Brings the CRD that was last read into line. */
  async align(bundle: string, signal: AbortSignal): Promise<void> {
    if (!this.#isRead) return;
    await this.#reporting(async () => {
      const stored = this.#stored;
      const served = stored?.spec?.versions?.map(({ name }) => name) ?? [];
      const covers = (versions = ""): boolean => served.every((name) => versions.split(",").includes(name));
      if (!stored || served.length < 2) {
        throw new Error(`the CRD ${stored ? "has only one version" : "is missing"}; run "watchbill install"`);
      }
      const isCurrent = this.#isOurs() && this.#bundle() === bundle;
      const mayTake = this.#isOurs() || ((await this.#isAbandoned(stored, covers)) && covers(this.versions));
      if (mayTake && !isCurrent) await this.#point(stored, bundle, signal);
      if (!covers(this.versions)) {
        throw new Error(`the CRD has the versions ${served.join()}, and this code converts only ${this.versions}`);
      }
      this.supersedes = false;
      this.#check.pass();
    });
  }

  close(): void {
    this.#check.remove();
  }

  /** The answer to a ConversionReview; undefined if it concerns a version that this code does not have. */
  answer(body: string): string | undefined {
    const { uid, desiredAPIVersion, objects } = parseReview(body);
    const involved = [desiredAPIVersion, ...objects.map(({ apiVersion }) => apiVersion)];
    if (!involved.every((apiVersion) => this.#converter.knows(apiVersion))) return undefined;
    const storedVersions = this.#stored?.status?.storedVersions ?? [];
    const convertedObjects: KubeObject[] = [];
    const reply = (outcome: object): string =>
      JSON.stringify({
        apiVersion: "apiextensions.k8s.io/v1",
        kind: "ConversionReview",
        response: { uid, ...outcome },
      });
    for (const object of objects) {
      try {
        convertedObjects.push(this.#converter.convert(object, desiredAPIVersion, storedVersions));
      } catch (error) {
        return reply({ result: { status: "Failure", message: this.#failure(object, desiredAPIVersion, error) } });
      }
    }
    return reply({ result: { status: "Success" }, convertedObjects });
  }

  #failure({ apiVersion, metadata }: KubeObject, desired: string, error: unknown): string {
    const { kind, versions } = this.#converter.source;
    // A converter's job is to transform values, and no mask would recognise them then.
    const cause = versions.some(({ secret }) => secret?.length)
      ? "its converter failed (the message is withheld, since the kind has secret fields; try convert() in a test)"
      : messageOf(error);
    const message = `${kind} ${formatKey(metadata)} cannot be converted from ${apiVersion} to ${desired}: ${cause}`;
    // The API server's own cache asks again every second.
    if (message !== this.#lastFailure)
      this.telemetry.log.error({ crd: this.name, error: message }, "conversion failed");
    return (this.#lastFailure = message);
  }

  async #isAbandoned(stored: Convertible, covers: (versions?: string) => boolean): Promise<boolean> {
    const url = conversionUrlOf(stored);
    // Without an authority it is the address that the CRD was installed with, which nobody has served yet.
    if (!url || !this.#bundle() || this.supersedes) return true;
    const isServed = covers(await probe(url, this.#bundle(), this.versions, PROBE_WITHIN_MS));
    this.#misses = isServed ? 0 : this.#misses + 1;
    return this.#misses >= MISSED_PROBES;
  }

  async #point({ metadata: { resourceVersion } }: Convertible, bundle: string, signal: AbortSignal): Promise<void> {
    const conversion = conversionAt(this.origin, this.name, Buffer.from(bundle).toString("base64"));
    const clientConfig = { url: null, service: null, ...conversion.webhook.clientConfig };
    const spec = { conversion: { ...conversion, webhook: { ...conversion.webhook, clientConfig } } };
    this.#stored = await this.api.json<Convertible>({
      method: "PATCH",
      path: objectPath(CRDS, { name: this.name }),
      query: { fieldManager: "watchbill-webhook" },
      contentType: "application/merge-patch+json",
      body: JSON.stringify({ metadata: { resourceVersion }, spec }),
      signal,
    });
    this.#misses = 0;
  }

  #isOurs(): boolean {
    const url = this.#stored && conversionUrlOf(this.#stored);
    return !!url && new URL(url).origin === this.origin;
  }

  #bundle(): string {
    return Buffer.from(this.#stored?.spec?.conversion?.webhook?.clientConfig?.caBundle ?? "", "base64").toString();
  }

  async #reporting(work: () => Promise<void>): Promise<void> {
    await work().catch((error: unknown) => {
      // Another replica got there first.
      if (isApiError(error, 409)) return;
      const problem = messageOf(error);
      if (this.#check.fail(problem)) this.telemetry.log.warn({ crd: this.name, error: problem }, "cannot convert yet");
    });
  }
}

function parseReview(body: string): Review {
  try {
    const { request } = JSON.parse(body) as { request: Review };
    if (typeof request.uid === "string" && request.objects.every(({ metadata }) => isMapping(metadata))) return request;
  } catch {
    // The parser's own message quotes the text, which may hold secret fields.
  }
  throw new Refusal(400, "expected a ConversionReview");
}

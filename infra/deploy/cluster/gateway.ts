import { messageOf } from "../../../shared/index.ts";
import type { ApiClient } from "../../kube/client.ts";
import { readSecret } from "../../kube/secrets.ts";
import type { Provider } from "../../project/provider-schema.ts";
import { SERVICE_LABEL, VERSION_ANNOTATION } from "../manifests/objects.ts";
import { COMMUNITY, faasSettings, SENT_ANNOTATION, type FaasFunction } from "../providers/openfaas.ts";
import type { Cluster } from "./cluster.ts";
import { changedLines } from "./difference.ts";
import { runningPods } from "./readiness.ts";

const GATEWAY_PORT = 8080;
const REQUEST_WITHIN_MS = 60_000;

interface FunctionStatus {
  name: string;
  image: string;
  labels?: Record<string, string> | null;
  annotations?: Record<string, string> | null;
}

export interface StackChange {
  lines: string[];
  /** Creates and updates. */
  apply(): Promise<void>;
  /** Deletes the functions that are no longer wanted. */
  prune(): Promise<void>;
}

/** The REST API of OpenFaaS, at OPENFAAS_URL or else through a forwarded port. */
export class Gateway {
  private constructor(
    private readonly url: string,
    private readonly login: string,
    private readonly faas: ReturnType<typeof faasSettings>,
    readonly close: () => void = () => {},
  ) {}

  static async open(cluster: Cluster, settings: Pick<Provider, "openfaas">): Promise<Gateway> {
    const faas = faasSettings(settings);
    const { OPENFAAS_URL: url, OPENFAAS_USERNAME: user = "admin", OPENFAAS_PASSWORD: password } = process.env;
    // That URL may lead anywhere, so it never gets the password of this cluster's gateway.
    if (url && !password)
      throw new Error("OPENFAAS_URL needs OPENFAAS_PASSWORD; without both, the gateway is found in the cluster");
    if (url) return new Gateway(url.replace(/\/$/, ""), `${user}:${password}`, faas);
    const [pod] = await runningPods(cluster, faas.namespace, "app=gateway");
    if (!pod)
      throw new Error(`no OpenFaaS gateway runs in the namespace ${faas.namespace}; install it, or set OPENFAAS_URL`);
    const login = await loginOf(cluster.api, faas.namespace);
    const forwarding = await (await import("../../kube/port-forward.ts")).forwardPort(async () => pod, GATEWAY_PORT);
    return new Gateway(`http://127.0.0.1:${forwarding.port}`, login, faas, () => forwarding.close());
  }

  /** How to get from what a service has now to this stack. It throws if the edition has no room for it. */
  async change(service: string, stack: FaasFunction[]): Promise<StackChange> {
    const { functionNamespace: namespace, edition } = this.faas;
    const all = (JSON.parse(await this.#call("GET", "functions")) as FunctionStatus[] | null) ?? [];
    const own = all.filter(({ labels }) => labels?.[SERVICE_LABEL] === service);
    const obsolete = own.filter(({ name }) => !stack.some((fn) => fn.service === name));
    const room = edition === "paid" ? Infinity : COMMUNITY.functions - (all.length - own.length);
    if (stack.length > room) {
      throw new Error(
        `the Community Edition has room for ${Math.max(room, 0)} more of its ${COMMUNITY.functions} functions, and ` +
          `${service} needs ${stack.length}; set provider.openfaas.maxFunctions, so that some share a process`,
      );
    }
    const title = (name: string): string => `OpenFaaS function ${namespace}/${name}`;
    const due = stack.flatMap((fn) => {
      const live = own.find(({ name }) => name === fn.service);
      const isCurrent =
        live?.image === fn.image && live.annotations?.[SENT_ANNOTATION] === fn.annotations[SENT_ANNOTATION];
      return isCurrent ? [] : { live, fn };
    });
    const summary = ({ image, annotations }: Pick<FunctionStatus, "image" | "annotations">): object => ({
      image,
      version: annotations?.[VERSION_ANNOTATION],
      settings: annotations?.[SENT_ANNOTATION],
    });
    const prune = async (): Promise<void> => {
      for (const { name } of obsolete.splice(0))
        await this.#call("DELETE", "functions", { functionName: name, namespace });
    };
    return {
      lines: [
        ...due.flatMap(({ live, fn }) =>
          live ? changedLines(title(fn.service), summary(live), summary(fn)) : `+ ${title(fn.service)}`,
        ),
        ...obsolete.map(({ name }) => `- ${title(name)}`),
      ],
      apply: async () => {
        if (stack.length + obsolete.length > room) await prune();
        for (const { live, fn } of due) await this.#call(live ? "PUT" : "POST", "functions", fn);
      },
      prune,
    };
  }

  async #call(method: string, path: string, body?: object): Promise<string> {
    const response = await fetch(`${this.url}/system/${path}?namespace=${this.faas.functionNamespace}`, {
      method,
      headers: {
        authorization: `Basic ${Buffer.from(this.login).toString("base64")}`,
        "content-type": "application/json",
      },
      body: body && JSON.stringify(body),
      redirect: "error",
      signal: AbortSignal.timeout(REQUEST_WITHIN_MS),
    }).catch((cause: Error) => {
      throw new Error(`no answer from the OpenFaaS gateway: ${messageOf(cause.cause ?? cause)}`, { cause });
    });
    const text = await response.text();
    if (response.ok) return text;
    if (response.status === 404 && method === "DELETE") return "";
    throw new Error(
      `the OpenFaaS gateway answered ${method} /system/${path} with ${response.status}: ${text.slice(0, 500).trim()}`,
    );
  }
}

async function loginOf(api: ApiClient, namespace: string): Promise<string> {
  const values = (await readSecret(api, { namespace, name: "basic-auth" }))?.values;
  if (!values) throw new Error(`there is no Secret ${namespace}/basic-auth; set OPENFAAS_URL and OPENFAAS_PASSWORD`);
  return `${values["basic-auth-user"]?.trim()}:${values["basic-auth-password"]?.trim()}`;
}

/** Whether a service's functions are managed through the gateway, and not as objects. */
export function usesGateway(provider: Provider["name"], { openfaas }: Pick<Provider, "openfaas">): boolean {
  return provider === "openfaas" && !openfaas?.operator;
}

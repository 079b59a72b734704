import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";
import { createSecureContext } from "node:tls";
import { OpenSearchCluster } from "../../../functions/observability/logging/opensearch/cluster.ts";
import { createAuthority, issue } from "../../../infra/webhook/x509.ts";
import { Secret } from "../../../shared/index.ts";
import type { Kube } from "../../support/kube.ts";
import { listen } from "../servers.ts";
import type { Answer, Engine } from "./fake-engine.ts";
import { fakeCluster, type FakeCluster } from "./fake-plugins.ts";

export type FakeOpenSearch = Awaited<ReturnType<typeof startFakeOpenSearch>>;

/** OpenSearch and its Dashboards over TLS, with one cluster called `opni` in each namespace. */
export async function startFakeOpenSearch() {
  const authority = await createAuthority("opensearch-http", new Date(Date.now() + 86_400_000));
  const admin = await issue(authority, "admin");
  const clusters = new Map<string, FakeCluster>();

  /** Like the operator's certificates, these name the cluster, and not the Service that is dialled. */
  function serve(
    name: string,
    requestCert: boolean,
    answer: (cluster: FakeCluster, request: IncomingMessage, body: Buffer) => Promise<Answer>,
  ) {
    const contextFor = async (host: string) =>
      createSecureContext({ ...(await issue(authority, `${name}.${host.split(".")[1]}.svc`)), ca: authority.cert });
    const contexts: Record<string, ReturnType<typeof contextFor>> = {};
    const server = createServer({
      requestCert,
      ca: authority.cert,
      SNICallback: (host, done) => void (contexts[host] ??= contextFor(host)).then((context) => done(null, context)),
    });
    server.on("request", (request, response) => {
      void buffer(request)
        .then((body) => answer(clusters.get(request.headers.host!.split(".")[1]!)!, request, body))
        .catch((error: Error): Answer => [500, { message: error.message }])
        .then(([status, json]) => response.writeHead(status).end(JSON.stringify(json)));
    });
    return listen(server);
  }

  const api = await serve("opni", true, (cluster, { method, url }, body) =>
    cluster.handle(method!, url!, body.length > 0 ? JSON.parse(body.toString()) : undefined),
  );
  const dashboards = await serve("opni-dashboards", false, async (cluster, { url, headers }, body) => {
    if (url !== "/api/saved_objects/_import?overwrite=true" || !headers["osd-xsrf"]) return [400, {}];
    if (!headers.authorization?.startsWith("Basic ")) return [401, {}];
    const form = await new Response(new Uint8Array(body), {
      headers: { "content-type": headers["content-type"]! },
    }).formData();
    const file = form.get("file") as File;
    if (!file.name.endsWith(".ndjson")) return [400, { message: "Invalid file extension" }];
    const objects = (await file.text())
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    cluster.imports.push({ headers, name: file.name, objects });
    const ids = objects.map(({ type, id }) => `${type}:${id}`);
    if (new Set(ids).size < ids.length) return [400, { message: "Non-unique import objects detected" }];
    const whole = objects.filter(({ references }) =>
      references.every(({ type, id }: any) => ids.includes(`${type}:${id}`)),
    );
    return [200, { success: whole.length === objects.length, successCount: whole.length }];
  });

  const add = (namespace: string, engine?: Engine) => clusters.set(namespace, fakeCluster(engine)).get(namespace)!;

  return {
    add,
    serviceAddresses: { "*:9200": api.address, "*:5601": dashboards.address },
    /** Plays cert-manager, and gives the state of the namespace's cluster. */
    async issue(kube: Kube, namespace: string, engine?: Engine) {
      const secret = (use: string, stringData: object) =>
        kube.create(Secret, { namespace, name: `opensearch-opni-${use}` }, { stringData });
      await secret("admin", { "tls.crt": admin.cert, "tls.key": admin.key });
      await secret("http", { "ca.crt": authority.cert, "tls.crt": authority.cert });
      return add(namespace, engine);
    },
    close: async () => void (await Promise.all([api.close(), dashboards.close()])),
  };
}

/** Plays the OpenSearch operator. */
export function setPhase(kube: Kube, namespace: string, phase: string) {
  return kube.patch(OpenSearchCluster, { namespace, name: "opni" }, { status: { phase } });
}

import { compare, validate } from "compare-versions";
import { basicAuth, type Context } from "watchbill";
import { namespaceOf } from "../../children.ts";
import { serviceApi } from "../../outside.ts";
import { alsoKnownAs, type OpenSearch } from "../opensearch/cluster.ts";
import { write } from "../opensearch/requests.ts";
import type { Settings } from "../settings.ts";
import { SAVED_OBJECTS } from "./saved-objects.ts";

const VERSION = "v0.5.4";
const RECORD = "/opni-dashboard-version";

/** Imports once for each version, so that what users change in Dashboards stays. */
export async function importDashboards(
  ctx: Context<Settings>,
  { api, cluster, serviceName, authorities }: OpenSearch,
  login: { username: string; password: string },
): Promise<void> {
  const imported = (await api.get<{ _source?: { version?: string } }>(`${RECORD}/_doc/latest`))?._source?.version;
  if (imported && validate(imported) && compare(imported, VERSION, ">=")) return;

  const form = new FormData();
  form.set("file", new Blob(SAVED_OBJECTS.map((object) => `${JSON.stringify(object)}\n`)), "objects.ndjson");
  const encoded = new Response(form);
  const namespace = namespaceOf(cluster);
  const tls = {
    ca: authorities,
    rejectUnauthorized: ctx.settings.verifyDashboards,
    ...alsoKnownAs(`${cluster.metadata.name}-dashboards.${namespace}.svc`),
  };
  const dashboards = serviceApi(
    ctx,
    { scheme: "https", name: `${serviceName}-dashboards`, namespace, port: 5601 },
    { tls },
  );
  const { body } = await dashboards.request("/api/saved_objects/_import?overwrite=true", {
    method: "POST",
    headers: {
      ...Object.fromEntries(encoded.headers),
      ...basicAuth(login.username, login.password),
      "osd-xsrf": "true",
      securitytenant: "global",
    },
    body: new Uint8Array(await encoded.arrayBuffer()),
  });
  // An import that fails for some objects still answers 200.
  if (!(JSON.parse(body.toString()) as { success?: boolean }).success) {
    throw new Error("OpenSearch Dashboards refused some of the saved objects");
  }
  await write(api, "POST", `${RECORD}/_update/latest`, { doc: { version: VERSION }, doc_as_upsert: true });
}

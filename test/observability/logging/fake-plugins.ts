import { fakeEngine, type Answer, type Engine } from "./fake-engine.ts";

/** What a read gives for the fields that were not sent. A write may have no others, but for those in ALSO_TAKEN. */
const DEFAULTS = {
  roles: { cluster_permissions: [], index_permissions: [], tenant_permissions: [] },
  internalusers: { hash: "", backend_roles: [], opendistro_security_roles: [], attributes: {} },
  rolesmapping: { users: [], backend_roles: [], and_backend_roles: [], hosts: [] },
};
const ALSO_TAKEN = {
  roles: ["description"],
  internalusers: ["description", "password"],
  rolesmapping: ["description"],
};
type Collection = keyof typeof DEFAULTS;

export type FakeCluster = ReturnType<typeof fakeCluster>;

/**
 * One cluster: the security and ISM plugins in front of an engine. The caller has the admin certificate, so not even a
 * reserved entry is safe from it.
 */
export function fakeCluster(engine: Engine = fakeEngine()) {
  const entries: Record<Collection, Map<string, any>> = {
    roles: new Map([["all_access", { reserved: true }]]),
    internalusers: new Map([["internalopni", { reserved: true }]]),
    rolesmapping: new Map([["all_access", { backend_roles: ["admin"], users: [], hosts: [] }]]),
  };
  const policies = new Map<string, any>();
  const pipelines = new Map<string, object>();
  const ismSettings = new Map<string, object>();
  let sequence = 0;

  function security(method: string, collection: Collection, name: string, body: any): Answer {
    const stored = entries[collection].get(name);
    const say = (code: number, status: string, message: string): Answer => [code, { status, message }];
    if (method !== "PUT" && !stored) return say(404, "NOT_FOUND", `Resource '${name}' not found.`);
    if (method === "GET") {
      const shown = { reserved: false, hidden: false, static: false, ...DEFAULTS[collection], ...stored };
      const index_permissions = shown.index_permissions?.map((one: object) => ({ fls: [], masked_fields: [], ...one }));
      return [200, { [name]: { ...shown, password: undefined, index_permissions } }];
    }
    if (cluster.conflicts > 0) return (cluster.conflicts--, say(409, "CONFLICT", "version conflict"));
    if (method === "DELETE") return (entries[collection].delete(name), say(200, "OK", `'${name}' deleted.`));
    if (!Object.keys(body).every((key) => key in DEFAULTS[collection] || ALSO_TAKEN[collection].includes(key))) {
      return [400, { status: "error", reason: "Invalid configuration" }];
    }
    if (collection === "rolesmapping" && !entries.roles.has(name))
      return say(404, "NOT_FOUND", `role '${name}' not found.`);
    if (collection === "internalusers" && !(body.password?.length >= 8))
      return [400, { status: "error", reason: "Weak password" }];
    entries[collection].set(name, body);
    return stored ? say(200, "OK", `'${name}' updated.`) : say(201, "CREATED", `'${name}' created.`);
  }

  function ism(method: string, id: string, query: URLSearchParams, body: any): Answer {
    const stored = policies.get(id);
    if (method === "GET") return stored ? [200, stored] : [404, { error: { reason: "Policy not found" } }];
    const condition = stored ? `${stored._seq_no} 1` : "null null";
    if (`${query.get("if_seq_no")} ${query.get("if_primary_term")}` !== condition) {
      return [409, { error: { type: "version_conflict_engine_exception", reason: "version conflict" } }];
    }
    const last_updated_time = Date.now();
    const ism_template = body.policy.ism_template.map((one: object) => ({ ...one, last_updated_time }));
    const policy = {
      ...body.policy,
      policy_id: id,
      last_updated_time,
      schema_version: 17,
      error_notification: null,
      ism_template,
    };
    policies.set(id, { _id: id, _seq_no: sequence++, _primary_term: 1, policy });
    return [stored ? 200 : 201, { ...policies.get(id), policy: { policy } }];
  }

  /** An engine knows neither ISM's settings nor Opni's processors, so those are kept here. */
  async function route(method: string, target: string, body: any): Promise<Answer> {
    const { pathname, searchParams } = new URL(target, "https://opensearch");
    const steps = pathname.slice(1).split("/").map(decodeURIComponent);
    const name = steps.at(-1)!;
    if (steps[1] === "_security") return security(method, steps[3] as Collection, name, body);
    if (steps[1] === "_ism") return ism(method, name, searchParams, body);
    if (steps[0] === "_ingest") {
      if (method === "GET") return pipelines.has(name) ? [200, { [name]: pipelines.get(name) }] : [404, {}];
      pipelines.set(name, body);
      return engine(method, target, { processors: [] });
    }
    if (steps[0] === "_index_template" && method === "PUT") {
      ismSettings.set(name, body.template.settings.index.opendistro);
      delete body.template.settings.index.opendistro;
    }
    const [status, answer] = structuredClone(await engine(method, target, body));
    const template = answer.index_templates?.[0]?.index_template.template;
    if (template) template.settings.index.opendistro = ismSettings.get(name);
    return [status, answer];
  }

  const cluster = {
    ...entries,
    policies,
    engine,
    /** Each as `METHOD target`. */
    requests: [] as string[],
    imports: [] as { headers: Record<string, unknown>; name: string; objects: any[] }[],
    /** While set, every request gets this status. */
    outage: undefined as number | undefined,
    /** This many writes to the security plugin lose to a write of another entry. */
    conflicts: 0,
    /** Runs between a request's effect and its answer. */
    after: undefined as ((request: string) => Promise<void>) | undefined,
    writes: () => cluster.requests.filter((request) => !request.startsWith("GET")),
    usersOf: (role: string) => entries.rolesmapping.get(role)?.users.toSorted(),
    async handle(method: string, target: string, body: unknown): Promise<Answer> {
      cluster.requests.push(`${method} ${target}`);
      if (cluster.outage) return [cluster.outage, {}];
      const answer = await route(method, target, body);
      await cluster.after?.(`${method} ${target}`);
      return answer;
    },
  };
  return cluster;
}

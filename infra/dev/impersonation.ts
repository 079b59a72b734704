import { ApiError, isApiError, parseApiVersion, type KubeObject } from "../../shared/index.ts";
import { Cluster } from "../deploy/cluster/cluster.ts";
import type { Member } from "../deploy/members.ts";
import { allows, rulesByNamespace, type Grant } from "../deploy/rights/grants.ts";
import type { Delegating } from "../kube/acting.ts";
import { addressOf } from "../kube/address.ts";
import { ApiClient, type ApiRequest } from "../kube/client.ts";
import { Inquirer } from "../kube/inquiries.ts";
import type { ClusterAccess } from "../kube/kubeconfig.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { adviceFor, MISSING_RIGHT, refusedGrant, rulesToAdd, type Setting } from "./advice.ts";
import type { Identity } from "./identities.ts";
import { grant, may } from "./roles.ts";

type Body = ReturnType<ApiClient["open"]>;
type Owner = NonNullable<KubeObject["metadata"]["ownerReferences"]>[number];

/** An administrator's client, which gives each function one with only that function's rights. */
export class DelegatingApi extends ApiClient implements Delegating {
  readonly #inquirers = new Map<string, Inquirer>();

  constructor(
    private readonly admin: ClusterAccess,
    private readonly telemetry: Telemetry,
  ) {
    super(admin, telemetry.metrics);
  }

  delegate(identities: Identity[], setting: Setting): void {
    const home = { access: this.admin, cluster: new Cluster(this), telemetry: this.telemetry, setting };
    for (const identity of identities) {
      for (const member of identity.members)
        this.#inquirers.set(member.name, new Inquirer(new FunctionApi(home, identity, member)));
    }
  }

  inquirerOf(functionName: string): Inquirer {
    const inquirer = this.#inquirers.get(functionName);
    if (!inquirer) throw new Error(`no rights have been derived for the function "${functionName}"`);
    return inquirer;
  }
}

interface Home {
  access: ClusterAccess;
  /** As the administrator. */
  cluster: Cluster;
  telemetry: Telemetry;
  setting: Setting;
}

/** Impersonates a function's identity, and logs what to add whenever that lacks a right. */
class FunctionApi extends ApiClient {
  constructor(
    private readonly home: Home,
    private readonly identity: Identity,
    private readonly member: Member,
  ) {
    const credentials: ClusterAccess["credentials"] = async (refused) => {
      const { tls, headers } = await home.access.credentials(refused);
      return { tls, headers: { ...headers, "Impersonate-User": identity.user, "Impersonate-Group": identity.groups } };
    };
    super({ ...home.access, credentials }, home.telemetry.metrics);
  }

  override async open(request: ApiRequest): Body {
    await this.#checkOwners(request);
    try {
      return await super.open(request);
    } catch (error) {
      if (!isApiError(error, 403)) throw error;
      const refused = refusedGrant(error.message, request);
      if (refused && allows(this.identity.grants, refused)) {
        if (await this.#restoreRole(refused)) return super.open(request);
      } else this.#advise(refused ?? rulesToAdd(error.message, request));
      throw error;
    }
  }

  /** A namespace that has been deleted and made again has lost its Roles. */
  async #restoreRole({ namespace = "" }: Grant): Promise<boolean> {
    const rules = new Map(rulesByNamespace(this.identity.grants)).get(namespace);
    if (!rules) return false;
    return grant(this.home.cluster, this.identity, namespace, rules).then(
      () => true,
      () => false,
    );
  }

  /**
   * Refuses what the admission plugin OwnerReferencesPermissionEnforcement would. The plugin itself stays off, because
   * it also refuses every owner whose CRD is younger than its last look at discovery, which it takes each 30 s.
   */
  async #checkOwners({ method, path, body }: ApiRequest): Promise<void> {
    if (!body?.includes('"blockOwnerDeletion":true')) return;
    const { cluster } = this.home;
    const blocking = (object: Partial<KubeObject>): Owner[] =>
      object.metadata?.ownerReferences?.filter(({ blockOwnerDeletion }) => blockOwnerDeletion) ?? [];
    for (const { apiVersion, kind, name, uid } of blocking(JSON.parse(body) as Partial<KubeObject>)) {
      const { plural, namespaced } = await cluster.inquirer.resource({ apiVersion, kind });
      const group = parseApiVersion(apiVersion)?.group ?? "";
      const namespace = namespaced ? addressOf(path)?.namespace : undefined;
      const needed = { namespace, group, resource: `${plural}/finalizers`, verb: "update", name };
      if (allows(this.identity.grants, needed) || (await may(cluster.api, this.identity, needed))) continue;
      const current = method === "PATCH" ? await cluster.api.json<KubeObject>({ path }).catch(() => ({})) : {};
      if (blocking(current).some((owner) => owner.uid === uid)) continue;
      this.#advise(needed);
      const message = `blockOwnerDeletion needs the right to update the finalizers of the owner, ${kind} "${name}"`;
      throw new ApiError(403, "Forbidden", message);
    }
  }

  #advise(lacking: Parameters<typeof adviceFor>[0]): void {
    const { telemetry, setting } = this.home;
    const advice = adviceFor(lacking, this.member, setting);
    if (advice) telemetry.log.warn({ function: this.member.name, advice }, MISSING_RIGHT);
  }
}

import {
  DeclarationError,
  formatKind,
  KindUnavailableError,
  metadataOf,
  type InformerFactory,
  type Key,
  type Kind,
  type KubeObject,
} from "../../shared/index.ts";
import type { IndexReader } from "../indexes/reader.ts";
import type { ApiClient, ApiRequest } from "../kube/client.ts";
import type { Inquirer } from "../kube/inquiries.ts";
import { notServed, type Resource } from "../kube/resources.ts";
import { watchId, withKey } from "../nats/subjects.ts";
import { Mask } from "../secrets/mask.ts";
import type { Directory } from "../state/directory.ts";
import type { Store } from "../state/store.ts";
import type { Logger } from "../telemetry/telemetry.ts";
import { inScope, useOf, type Declared, type KindUse } from "./declarations.ts";
import type { ReadRecord, RunRequest, WriteRecord } from "./protocol.ts";

/** What a process needs in order to run functions. */
export interface Host {
  api: ApiClient;
  store: Pick<Store, "get" | "end">;
  directory: Pick<Directory, "checkpoint" | "available">;
  indexes: Pick<IndexReader, "find">;
  informers: InformerFactory;
  inquirer: Inquirer;
  log: Logger;
  /** Writes are not stored, so the cache will never show them. */
  dryRun?: true;
}

/** A host in the dispatcher's own process, with the whole cache at hand. */
export interface LocalHost extends Host {
  store: Store;
  directory: Directory;
  indexes: IndexReader;
}

/** What a dispatcher in the same process can add to a request. */
export interface Supervision {
  /** Aborting it ends the run. */
  controller: AbortController;
  /** Awaited before each write. */
  confirmLease(this: void, signal: AbortSignal): Promise<void>;
  /** Told of each write as soon as it is known. */
  onWrite(this: void, write: WriteRecord, versions?: Versions): void;
}

/** An object on either side of a write, as far as the run knows it. Secret fields are not hidden. */
export interface Versions {
  kind: Kind;
  before?: KubeObject;
  after?: KubeObject;
}

/** A declared kind, as it is served and cached now. Its secret paths include those that other services declared. */
export interface Served extends KindUse {
  resource: Resource;
  lineage: string;
}

export interface Target {
  served: Served;
  key: Key;
  id: string;
}

/** The state of one run, shared by its reader and writer. */
export class RunScope {
  readonly mask = new Mask();
  readonly reads: ReadRecord[] = [];
  readonly writes: WriteRecord[] = [];
  readonly signal: AbortSignal;
  apiCalls = 0;

  constructor(
    readonly fn: Declared,
    readonly request: RunRequest,
    readonly host: Host,
    readonly supervision: Supervision,
  ) {
    this.signal = supervision.controller.signal;
  }

  /** Options for one call to the API server on this run's behalf. */
  call(): Pick<ApiRequest, "signal"> {
    this.apiCalls++;
    return { signal: this.signal };
  }

  async serve(kind: Kind): Promise<Served> {
    const { definition, uses } = this.fn;
    if (definition.writesUndeclared && !uses.has(formatKind(kind))) return this.serveUndeclared(kind, true);
    const use = useOf(this.fn, kind);
    const { directory, inquirer } = this.host;
    if (!use.cached) return { ...use, resource: await inquirer.resource(kind, this.signal), lineage: "" };
    const { resource, served, lineage = "", secret = [], problem } = directory.checkpoint(use.watchId) ?? {};
    if (served === false) throw notServed(kind);
    // Nobody can say how old the cache of a cluster that does not answer is, and a request to it might hang.
    if (kind.cluster && problem) throw new KindUnavailableError(`cannot watch ${formatKind(kind)}: ${problem}`);
    if (!resource) throw new KindUnavailableError(`the cache of ${formatKind(kind)} has not synced`);
    const kindInFull =
      secret.length > 0 ? { ...use.kind, secret: [...new Set([...use.kind.secret, ...secret])] } : use.kind;
    return { resource, lineage, ...use, kind: kindInFull };
  }

  /** For `readsAnyMetadata` and `writesUndeclared`. */
  async serveUndeclared(kind: Kind, writable = false): Promise<Served> {
    // Otherwise whoever can choose the kind could choose the Secret to be used as a kubeconfig.
    if (kind.cluster) throw new DeclarationError(`${formatKind(kind)} is in another cluster, so it must be declared`);
    const visible = writable ? kind : metadataOf(kind);
    const resource = await this.host.inquirer.resource(kind, this.signal);
    const use = { kind: visible, watchId: watchId(visible), cached: false, optional: true, writable };
    return { ...use, resource, lineage: "" };
  }

  locate(served: Served, { name, namespace }: Key): Target {
    if (!served.resource.namespaced) return { served, key: { name }, id: withKey(served.watchId, { name }) };
    const key = { namespace: namespace || this.request.key.namespace, name };
    if (!key.namespace) throw new DeclarationError(`${served.kind.kind} "${name}" needs a namespace`);
    this.checkNamespace(key.namespace);
    return { served, key, id: withKey(served.watchId, key) };
  }

  checkNamespace(namespace: string | undefined): void {
    if (!inScope(this.fn, namespace)) {
      throw new DeclarationError(`the namespace "${namespace}" is not among the service's "namespaces"`);
    }
  }
}

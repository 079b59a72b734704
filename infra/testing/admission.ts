import { randomUUID } from "node:crypto";
import {
  compileSelector,
  formatKey,
  formatKind,
  Namespace,
  type KubeObject,
  type LabelSelector,
  type ObjectSource,
  type Operation,
  type User,
} from "../../shared/index.ts";
import { judge, type Admitter, type Court } from "../admission/judge.ts";
import { planOf } from "../admission/plan.ts";
import { RequestMask } from "../admission/request-mask.ts";
import { parseReview } from "../admission/review.ts";
import { asJson } from "../host/json.ts";
import type { Inquirer } from "../kube/inquiries.ts";
import { notServed } from "../kube/resources.ts";
import type { Service } from "../project/service.ts";
import { CacheViews } from "../reading/cache-views.ts";
import { entriesOf } from "../webhook/entries.ts";
import type { ServedKind } from "./memory/kinds.ts";
import { normalise, type ObjectStore } from "./memory/store.ts";
import { toKey, type Fixture } from "./objects.ts";
import { telemetry } from "./surroundings.ts";

export interface Admission<T> {
  allowed: boolean;
  /** Why it was refused. */
  message?: string;
  warnings: string[];
  /** As the mutators left it. */
  object: T;
}

export interface Requester {
  /** The default is the user `test`. */
  user?: User;
  dryRun?: boolean;
}

interface Request {
  operation: Operation;
  kind: ServedKind;
  object: KubeObject;
  stored: KubeObject | undefined;
}

/** With it every read is live, as when NATS is down. */
class NoCache extends CacheViews {
  readonly store = undefined;
  protected readonly source: ObjectSource = { async *feed() {} };

  protected working(): undefined {
    return undefined;
  }
}

/** Asks the mutators that match a request, in turn, and then the validators. It stores nothing. */
export async function admit(
  { store, service, inquirer }: { store: ObjectStore; service: Service; inquirer: Inquirer },
  operation: Operation,
  given: Fixture,
  { user = { username: "test" }, dryRun = false }: Requester,
): Promise<Admission<KubeObject>> {
  if (service.admission.length === 0) throw new Error("the simulation has no validator or mutator to ask");
  const court: Court = { service, inquirer, telemetry, cache: new NoCache(telemetry.log) };
  const request = requestFor(store, operation, given);
  const warnings: string[] = [];
  for (const type of ["mutator", "validator"]) {
    for (const fn of service.admission.filter(({ definition }) => definition.type === type)) {
      const policy = await policyFor(court, store, fn, request);
      if (!policy) continue;
      const { object, stored: oldObject } = request;
      const { namespace } = object.metadata;
      const wire = { uid: randomUUID(), operation, namespace, userInfo: user, dryRun, object, oldObject };
      const review = parseReview(
        JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request: wire }),
      );
      const terms = { failOpen: policy === "Ignore", timeoutMs: fn.timeoutMs, mask: new RequestMask() };
      const verdict = await judge(court, fn, review, terms);
      warnings.push(...verdict.warnings);
      if (!verdict.allowed) return { allowed: false, message: verdict.message, warnings, object };
      if (!verdict.patch) continue;
      request.object = asJson(review.request.object);
      normalise(request.kind, request.object, { strict: false });
    }
  }
  return { allowed: true, warnings, object: request.object };
}

function requestFor(store: ObjectStore, operation: Operation, given: Fixture): Request {
  const kind = store.kinds.find(given);
  if (!kind) throw notServed(given);
  const key = toKey(given.metadata, kind);
  const stored = operation === "CREATE" ? undefined : store.get(kind, key);
  if (operation !== "CREATE" && !stored) {
    throw new Error(`there is no ${kind.kind} ${formatKey(key)} to ${operation.toLowerCase()}; add it to "objects"`);
  }
  const { uid, resourceVersion, generation, creationTimestamp, deletionTimestamp } = stored?.metadata ?? {};
  const metadata = {
    uid,
    resourceVersion,
    generation,
    creationTimestamp,
    deletionTimestamp,
    ...given.metadata,
    ...key,
  };
  const object = asJson(operation === "DELETE" ? stored : { ...given, metadata }) as KubeObject;
  normalise(kind, object, { strict: true });
  return { operation, kind, object, stored };
}

/** The failure policy of a webhook that the API server would call for this request, if there is one. */
async function policyFor(
  court: Court,
  store: ObjectStore,
  fn: Admitter,
  request: Request,
): Promise<string | undefined> {
  const { operation, kind: resource, object, stored } = request;
  const { hooks } = await planOf(court, fn, new AbortController().signal);
  const served = hooks
    .filter(
      ({ kind, operations = ["CREATE", "UPDATE"] }) =>
        formatKind(kind) === formatKind(resource) && operations.includes(operation),
    )
    .map((hook) => ({ ...hook, fn, resource }));
  const { namespace: name, labels } = object.metadata;
  const ofNamespace = name
    ? { "kubernetes.io/metadata.name": name, ...store.get(Namespace, { name })?.metadata.labels }
    : formatKind(resource) === formatKind(Namespace) && labels;
  return entriesOf(court.service, [], fn, served).find(({ namespaceSelector, objectSelector }) => {
    const selects = compileSelector(objectSelector as LabelSelector);
    const isSelected = selects(labels) || (!!stored && selects(stored.metadata.labels));
    return isSelected && (!ofNamespace || compileSelector(namespaceSelector as LabelSelector)(ofNamespace));
  })?.failurePolicy;
}

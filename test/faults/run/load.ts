import { setTimeout as sleep } from "node:timers/promises";
import { ConfigMap, defineKind, Job, Namespace, Secret } from "../../../shared/index.ts";
import { addNode, completeStatus, oneJob } from "../../batch/fixtures.ts";
import type { Kube } from "../../support/kube.ts";
import { at, tenantSpec, units, workspace } from "../../tenancy/manifests.ts";
import type { Checker } from "./checker/checker.ts";
import { createDice, type Dice } from "./dice.ts";
import * as terms from "./project/terms.ts";

const { ANCHOR, CANARY, FORBIDDEN, NAMESPACE, PLACES, SECRET, TENANTS, TIMEOUT_MS, placeOf } = terms;

const edgeNet = (kind: string) => defineKind({ apiVersion: "core.edgenet.io/v1alpha1", kind });
export const TenantResourceQuota = edgeNet("TenantResourceQuota");
const [Tenant, SubNamespace] = [edgeNet("Tenant"), edgeNet("SubNamespace")];
const AppWrapper = defineKind({ apiVersion: "workload.codeflare.dev/v1beta1", kind: "AppWrapper" });
const Widget = defineKind({ apiVersion: "faults.example.com/v1", kind: "Widget" });

const STEP_MS = 70;
/** A fault that takes longer than this many steps is short of processor time, so the load eases off. */
const BRISK_STEPS = 160;
const MOST_UNDER_WAY = 6;
const MOST_WRAPPERS = 12;
const MOST_WORKSPACES = 8;
/** Longer than a lease, and shorter than either timeout. */
const SLOW_MS = 1900;
/** So many that most edits are the last to their Widget in a group, and no later one hides a lost wake-up. */
const WIDGETS = PLACES.flatMap((place) => Array.from({ length: 20 }, (_, index) => `${place}-${index}`));

export const claimOf = (cpus: number) => ({ spec: { claim: { initial: { resourcelist: units(cpus) } } } });
export type Load = Awaited<ReturnType<typeof prepareLoad>>;

/** Creates what the load starts from. It remembers no objects, since etcd may go back in time. */
export async function prepareLoad(kube: Kube) {
  let serial = 0;
  const key = (name: string) => at(NAMESPACE, name);
  const createWidget = (name: string, spec: object = {}) =>
    kube.create(Widget, key(name), {
      metadata: { labels: { place: placeOf(name) } },
      spec: { message: "new", password: `${CANARY}-password`, usesSecret: name.endsWith("7"), ...spec },
    });
  const edit = (name: string, sleepMs: number) =>
    kube.patch(Widget, key(name), { spec: { message: `edit ${++serial}`, sleepMs } });
  const secret = () => {
    const data = { value: btoa(`${CANARY}-${++serial}`) };
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ data }) };
    return { metadata: { labels: { round: String(serial) }, annotations }, data };
  };
  const hang = (place: terms.Place) => edit(`${place}-hanging`, TIMEOUT_MS[place] + 500);
  const cure = () => Promise.all(PLACES.map((place) => edit(`${place}-hanging`, 0)));

  await Promise.all([kube.define(Widget), kube.create(Namespace, NAMESPACE)]);
  await Promise.all([
    kube.create(ConfigMap, key(ANCHOR)),
    kube.create(Secret, key(SECRET), secret()),
    addNode(kube, "node", { cpu: terms.NODE_CPUS }),
    ...WIDGETS.map((name) => createWidget(name)),
    ...PLACES.map((place) => createWidget(`${place}-hanging`)),
    ...PLACES.map((place) => createWidget(`${place}-failing`, { fails: true, usesSecret: true })),
    ...TENANTS.map((name) => kube.create(TenantResourceQuota, name, claimOf(terms.TENANT_CPUS))),
    ...TENANTS.map((name) => kube.create(Tenant, name, { spec: tenantSpec(name) })),
  ]);

  type Operation = (dice: Dice, checker: Checker) => Promise<unknown>;
  const operations: [weight: number, Operation][] = [
    [14, ({ among }) => edit(among(WIDGETS), among([0, 0, 0, 20, 20, 200, 200, SLOW_MS]))],
    [1, ({ among }) => hang(among(PLACES))],
    [1, ({ among }) => kube.delete(ConfigMap, key(among(WIDGETS)))],
    [1, ({ among }) => kube.patch(ConfigMap, key(among(WIDGETS)), { data: { message: "drift" } })],
    [1, () => kube.patch(Secret, key(SECRET), secret())],
    [1, () => createWidget(`local-forbidden${++serial}`, { message: FORBIDDEN })],
    [
      2,
      ({ among, roll }) => {
        const name = `${among(PLACES)}-brief${roll(3)}`;
        return createWidget(name).catch(() => kube.delete(Widget, key(name)));
      },
    ],
    [
      4,
      async ({ among }, { condemn }) => {
        const name = `w${++serial}`;
        const wrappers = await kube.list<any>(AppWrapper);
        if (wrappers.length < MOST_WRAPPERS)
          return kube.create(AppWrapper, name, { spec: oneJob(name, 1, terms.JOB_CPUS) });
        const { metadata } = wrappers.find(({ status }) => status?.state === "Completed") ?? among(wrappers);
        condemn(metadata.name);
        return kube.delete(AppWrapper, metadata);
      },
    ],
    [
      2,
      async ({ among }) => {
        const job = among((await kube.list(Job)).filter(({ status }) => !status?.completionTime));
        // Not a Job of the same name that was made after a restore.
        return job && kube.patch(Job, job.metadata, { metadata: { uid: job.metadata.uid }, ...completeStatus() });
      },
    ],
    [
      3,
      async ({ among, roll }, { condemn }) => {
        const [tenant, spec] = [among(TENANTS), workspace(1 + roll(5))];
        const workspaces = await kube.list(SubNamespace);
        if (workspaces.length < MOST_WORKSPACES)
          return kube.create(SubNamespace, at(tenant, tenant + ++serial), { spec });
        const { metadata } = among(workspaces);
        if (roll(6) > 0) return kube.patch(SubNamespace, metadata, { spec });
        condemn(metadata.name);
        return kube.delete(SubNamespace, metadata);
      },
    ],
  ];
  const weighted = operations.flatMap(([weight, operation]) => Array<Operation>(weight).fill(operation));
  const counts = { done: 0, refused: 0 };

  return {
    counts,
    edit,
    hang,
    cure,
    /** Keeps up the load for as long as the work takes. Faults and webhooks refuse some of it. */
    async during(seed: string, checker: Checker, work: Promise<unknown>) {
      const underWay = new Set<Promise<unknown>>();
      let isOver = false;
      const ended = work.finally(() => (isOver = true)).catch(() => {});
      for (let step = 0; !isOver; await Promise.race([sleep(step < BRISK_STEPS ? STEP_MS : 6 * STEP_MS), ended])) {
        if (underWay.size >= MOST_UNDER_WAY) continue;
        const dice = createDice(`load/${seed}/${step++}`);
        const operation: Promise<unknown> = dice
          .among(weighted)(dice, checker)
          .then(
            () => counts.done++,
            () => counts.refused++,
          )
          .finally(() => underWay.delete(operation));
        underWay.add(operation);
      }
      await Promise.all([work, ...underWay]);
    },
  };
}

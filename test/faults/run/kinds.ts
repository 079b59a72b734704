import * as inject from "./injections.ts";
import type { Frequency } from "./schedule.ts";
import { hangAtRest, lastingCut, restartAtRest } from "./trials.ts";
import type { Link } from "./world/link.ts";
import type { World } from "./world/world.ts";

const { cut, ofNats, ROLES } = inject;

export interface FaultKind extends Frequency {
  inject: inject.Inject;
  /** Work that stays undone after it breaks G5, not G1. */
  losesData?: boolean;
}

const cutReplica = (linksOf: (replica: World["replicas"][number]) => Link[]) =>
  cut(({ replicas }, dice) => {
    const replica = dice.among(replicas);
    return { name: replica.name, links: linksOf(replica) };
  });

const cutRoutes = cut(({ nats }, dice) => {
  const ends = dice.shuffle(nats.nodes).slice(0, 1 + dice.roll(2));
  return { name: `${ends[0]!.name} from ${ends[1]?.name ?? "both"}`, links: nats.routesOf(...ends) };
});

const costly = { weight: 1, manner: "costly" } as const;
const atRest = { weight: 1, manner: "at-rest" } as const;

export const KINDS: Record<string, FaultKind> = {
  ...Object.fromEntries(ROLES.map((role) => [`kill-${role}`, { weight: 5, inject: inject.kill(role) }])),
  ...Object.fromEntries(ROLES.map((role) => [`pause-${role}`, { weight: 8, inject: inject.pause(role) }])),
  "cut-replica-nats": { weight: 20, inject: cutReplica(({ toNats }) => toNats) },
  "cut-replica-api": { weight: 16, inject: cutReplica(({ toApi }) => [toApi]) },
  "cut-replica-host": { weight: 12, inject: cutReplica(({ toHost }) => [toHost]) },
  "cut-host-api": { weight: 6, inject: cut(({ host }) => ({ name: "host", links: [host.toApi] })) },
  "cut-api-webhook": {
    weight: 8,
    inject: cut(({ replicas }) => ({ name: "all", links: replicas.map(({ toWebhook }) => toWebhook) })),
  },
  "cut-api-etcd": { weight: 5, inject: cut(({ kubernetes }) => ({ name: "etcd", links: [kubernetes.toEtcd] })) },
  "cut-nats-nats": { weight: 4, inject: ofNats(cutRoutes) },
  "storm-429": { weight: 12, inject: inject.storm },
  "etcd-compact": { weight: 5, inject: inject.compactEtcd },
  "nats-kill-leader": { weight: 3, inject: ofNats(inject.loseLeader("kill")) },
  "nats-pause-leader": { weight: 3, inject: ofNats(inject.loseLeader("pause")) },
  "nats-full": { weight: 2, inject: ofNats(inject.fillNats) },
  "nats-wipe": { ...costly, losesData: true, inject: ofNats(inject.wipeNats) },
  "nats-rewind": { ...costly, losesData: true, inject: ofNats(inject.rewindNats) },
  "etcd-restore": { ...costly, losesData: true, inject: inject.restoreEtcd },
  "api-restart": { ...costly, inject: inject.restartApiServer },
  upgrade: { ...costly, inject: inject.upgrade },
  "rest-restart": { ...atRest, inject: restartAtRest },
  "rest-hang": { ...atRest, inject: hangAtRest },
  "rest-cut": { ...atRest, inject: lastingCut },
};

/** Each word is a kind, or what some kinds start with, such as `cut`. */
export function chooseKinds(words: string[]) {
  const matches = (kind: string, word: string) => `${kind}-`.startsWith(`${word}-`);
  const unknown = words.find((word) => !Object.keys(KINDS).some((kind) => matches(kind, word)));
  if (unknown !== undefined) {
    throw new Error(`There is no kind of fault "${unknown}". Choose from ${Object.keys(KINDS).join(", ")}.`);
  }
  return Object.fromEntries(Object.entries(KINDS).filter(([kind]) => words.some((word) => matches(kind, word))));
}

import type { Key } from "../../../shared/index.ts";
import { digest } from "../../nats/subjects.ts";
import { PLATFORM_NAMESPACE } from "../../webhook/entries.ts";
import type { NatsUser } from "../rights/nats-users.ts";

export const NATS_SECRETS = {
  /** The operator, the account and the certificate authority. Streams belong to that account. */
  root: "nats-root",
  /** The key that signs users. Replacing it revokes them all. */
  issuer: "nats-issuer",
  server: "nats-server",
};

/** The Secrets that one run of `watchbill provision` looks after. It holds nothing secret itself. */
export interface Order {
  owner: string;
  /** For the platform's own NATS: the names in its certificate. */
  natsHosts?: string[];
  natsUsers: (NatsUser & { namespace: string })[];
  /** Keys that sign calls. A function in another namespace gets a copy, perhaps with a kubeconfig for its token. */
  callKeys: (Required<Key> & { copy?: { namespace: string; kubeconfig: boolean } })[];
  /** For pods that cannot be given a ServiceAccount. */
  tokens: (Required<Key> & { serviceAccount: string })[];
}

/** The Secret's key for a call key. */
export const CALL_KEY = "watchbill-key";
export const KUBECONFIG_KEY = "watchbill-kubeconfig";

export function credentialsSecret({ name }: Pick<NatsUser, "name">): string {
  return `nats-${name.split(".")[0]}`;
}

/** Other permissions get another key, so that a pod which needs them waits until they have been signed. */
export function credentialsKey({ name, publish, subscribe }: NatsUser): string {
  return `${digest(JSON.stringify([name, publish, subscribe]), 8)}.creds`;
}

export function secretsOf({ natsHosts, natsUsers, callKeys, tokens }: Order): Required<Key>[] {
  return [
    ...(natsHosts ? Object.values(NATS_SECRETS).map((name) => ({ namespace: PLATFORM_NAMESPACE, name })) : []),
    ...natsUsers.map((user) => ({ namespace: user.namespace, name: credentialsSecret(user) })),
    ...[...callKeys, ...tokens].map(({ namespace, name }) => ({ namespace, name })),
    ...callKeys.flatMap(({ name, copy }) => (copy ? { namespace: copy.namespace, name } : [])),
  ];
}

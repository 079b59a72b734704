import { createPrivateKey, X509Certificate } from "node:crypto";
import { isApiError, type KubeObject } from "../../shared/index.ts";
import type { ApiClient } from "../kube/client.ts";
import { getObject } from "../kube/resources.ts";
import { putSecret, SECRETS } from "../kube/secrets.ts";
import { authoritySecret } from "./configuration.ts";
import { createAuthority, issue, type KeyPair } from "./x509.ts";

const YEAR_MS = 365 * 24 * 3_600_000;

export interface Identity extends KeyPair {
  /** What the API server should trust, as PEM. */
  bundle: string;
}

/** Gives the present certificate. `registered` is what the API server has been told to trust, for each webhook. */
export type CertificateSource = (registered: string[], signal: AbortSignal) => Promise<Identity>;

type AuthoritySecret = KubeObject & { data?: { authorities?: string } };
type Authority = KeyPair & { createdAt: number };

/**
 * Certificates of our own making. The authorities are in a Secret that a service's replicas share, and each replica
 * signs a certificate for its own host. In the last third of an authority's life a successor is added to the bundle,
 * then used for signing, and only then is the old one dropped, so no caller ever meets a certificate it cannot check.
 */
export function ownCertificates(
  api: ApiClient,
  {
    namespace,
    service,
    host,
    lifetimeMs = YEAR_MS,
  }: { namespace: string; service: string; host: string; lifetimeMs?: number },
): CertificateSource {
  const key = { namespace, name: authoritySecret(service) };
  const stepMs = Math.min(lifetimeMs / 8, 600_000);
  let known: Authority[] = [];
  let leaf: (KeyPair & { signer: string }) | undefined;

  async function save(authorities: Authority[], over: KubeObject | undefined, signal: AbortSignal): Promise<void> {
    const data = { authorities: Buffer.from(JSON.stringify(authorities)).toString("base64") };
    const put = (): Promise<void> => putSecret(api, key, { data }, over, signal);
    await put().catch(async (error: unknown) => {
      if (!isApiError(error, 404)) throw error;
      await api.text({
        method: "POST",
        path: "/api/v1/namespaces",
        body: JSON.stringify({ metadata: { name: namespace } }),
        signal,
      });
      await put();
    });
  }

  return async function current(registered, signal) {
    const secret: AuthoritySecret | undefined = await getObject(api, SECRETS, key, { signal });
    // A Secret that was deleted or spoilt is put back as it was.
    const stored = readAuthorities(secret?.data?.authorities);
    const age = ({ createdAt }: Authority): number => Date.now() - createdAt;
    let authorities = (stored ?? known).filter((authority) => age(authority) < lifetimeMs);
    const newest = authorities.at(-1);
    if (!newest || age(newest) > (2 * lifetimeMs) / 3) {
      const createdAt = Date.now();
      const name = `watchbill ${service} ${createdAt}`;
      authorities.push({ ...(await createAuthority(name, new Date(createdAt + lifetimeMs + 1000))), createdAt });
    } else if (age(newest) > 2 * stepMs && leaf?.signer === newest.cert) {
      authorities = [newest];
    }
    if (authorities.map(({ cert }) => cert).join() !== stored?.map(({ cert }) => cert).join()) {
      try {
        await save(authorities, secret, signal);
      } catch (error) {
        if (isApiError(error, 409)) return current(registered, signal);
        throw error;
      }
    }
    known = authorities;
    const isTrusted = ({ cert }: Authority): boolean => registered.every((bundle) => bundle.includes(cert));
    // The newest that the API server has had time to trust, or else the oldest.
    const signer = authorities.reduce((older, next) => (age(next) > stepMs && isTrusted(next) ? next : older));
    if (leaf?.signer !== signer.cert) leaf = { ...(await issue(signer, host)), signer: signer.cert };
    return { cert: leaf.cert, key: leaf.key, bundle: authorities.map(({ cert }) => cert).join("") };
  };
}

function readAuthorities(base64: string | undefined): Authority[] | undefined {
  try {
    const authorities = JSON.parse(Buffer.from(base64 ?? "", "base64").toString()) as Authority[];
    const isSound = ({ cert, key, createdAt }: Authority): boolean =>
      createdAt > 0 && new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
    return authorities.length > 0 && authorities.every(isSound) ? authorities : undefined;
  } catch {
    return undefined;
  }
}

import { readFileSync } from "node:fs";
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { credsAuthenticator, type ConnectionOptions } from "nats";

/** How to authenticate, beyond what the URL says. Files are read again for each connection, since they are renewed. */
export interface NatsAccess {
  credsFile?: string;
  caFile?: string;
  certFile?: string;
  keyFile?: string;
  user?: string;
  password?: string;
}

/** The variables of the `nats` command line tool. */
export function accessFromEnvironment(env: NodeJS.ProcessEnv = process.env): NatsAccess {
  return {
    credsFile: env.NATS_CREDS,
    caFile: env.NATS_CA,
    certFile: env.NATS_CERT,
    keyFile: env.NATS_KEY,
    user: env.NATS_USER,
    password: env.NATS_PASSWORD,
  };
}

export function securityOptions(servers: URL[], access: NatsAccess): ConnectionOptions {
  return { ...tlsOptions(servers, access), ...identityOptions(servers[0], access) };
}

function tlsOptions(servers: URL[], { caFile, certFile, keyFile }: NatsAccess): ConnectionOptions {
  if (!certFile !== !keyFile) throw new Error("a client certificate for NATS needs both NATS_CERT and NATS_KEY");
  if (!caFile && !certFile && servers.every(({ protocol }) => protocol !== "tls:")) return {};
  const hosts = servers.map(({ hostname }) => hostname.replace(/^\[|\]$/g, ""));
  const tls = {
    caFile,
    certFile,
    keyFile,
    // Left to itself, the client checks a server that it dials by address against the name "localhost".
    checkServerIdentity(_host: string, certificate: PeerCertificate): Error | undefined {
      const mismatches = hosts.map((host) => checkServerIdentity(host, certificate));
      return mismatches.includes(undefined) ? undefined : mismatches[0];
    },
  };
  return { tls };
}

function identityOptions(url: URL | undefined, { credsFile, user, password }: NatsAccess): ConnectionOptions {
  if (credsFile) {
    return { authenticator: credsAuthenticator(() => readFileSync(credsFile)), inboxPrefix: inboxOf(credsFile) };
  }
  const name = decodeURIComponent(url?.username ?? "") || user;
  const pass = decodeURIComponent(url?.password ?? "") || password;
  if (!name) return {};
  return pass ? { user: name, pass } : { token: name };
}

/** A user with an inbox of its own cannot overhear the replies to others. Its JWT says which that is. */
function inboxOf(credsFile: string): string | undefined {
  let claims: { nats?: { sub?: { allow?: string[] } } };
  try {
    const payload = /BEGIN NATS USER JWT-+\s+[\w-]+\.([\w-]+)\./.exec(readFileSync(credsFile, "utf8"))?.[1] ?? "";
    claims = JSON.parse(Buffer.from(payload, "base64url").toString()) as typeof claims;
  } catch (cause) {
    const why = cause instanceof SyntaxError ? "it holds no user JWT" : (cause as Error).message;
    throw new Error(`cannot use the NATS credentials in ${credsFile}: ${why}`, { cause });
  }
  return claims.nats?.sub?.allow?.find((subject) => /^_INBOX[^*]*\.>$/.test(subject))?.slice(0, -2);
}

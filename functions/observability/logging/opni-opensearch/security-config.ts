import { compare, hash } from "bcryptjs";
import { generateOnce, hashOf, randomPassword, type Context } from "watchbill";
import { parseDocument } from "yaml";
import { toYaml } from "../../yaml.ts";

const USERS_FILE = "internal_users.yml";
const COST = 12;

/** Digests of the pairs of password and hash that are known to match. bcrypt holds up all else in the process. */
const verified = new Set<string>();

const AUTHENTICATION = {
  _meta: { type: "config", config_version: 2 },
  config: {
    dynamic: {
      http: { anonymous_auth_enabled: false, xff: { enabled: false } },
      authc: {
        clientcert_auth_domain: {
          order: 1,
          http_enabled: true,
          transport_enabled: false,
          http_authenticator: { type: "clientcert", challenge: false, config: { username_attribute: "cn" } },
          authentication_backend: { type: "noop" },
        },
        basic_internal_auth_domain: {
          order: 2,
          http_enabled: true,
          transport_enabled: true,
          http_authenticator: { type: "basic", challenge: true },
          authentication_backend: { type: "intern" },
        },
      },
    },
  },
};

export type SecretNames = Record<"admin" | "dashboards" | "config", { name: string }>;

/** Keeps the two logins, and the security plugin's files with their hashes. */
export async function keepSecurityConfig(ctx: Context, name: string): Promise<SecretNames> {
  const secrets = {
    admin: { name: `${name}-internal-auth` },
    dashboards: { name: `${name}-dashboards-auth` },
    config: { name: `${name}-securityconfig` },
  };
  const keepLogin = async (secret: { name: string }, username: string): Promise<string> =>
    (await generateOnce(ctx, secret, { password: randomPassword }, { derive: () => ({ username }) })).password;
  const [admin, dashboards] = await Promise.all([
    keepLogin(secrets.admin, "internalopni"),
    keepLogin(secrets.dashboards, "kibanaserver"),
  ]);

  async function derive(stored: Partial<Record<string, string>>): Promise<Record<string, string>> {
    const before = parseDocument(stored[USERS_FILE] ?? "");
    const entry = async (user: string, password: string): Promise<object> => ({
      reserved: true,
      hash: await keptHash(before.getIn([user, "hash"]), password),
    });
    const users = {
      _meta: { type: "internalusers", config_version: 2 },
      internalopni: { ...(await entry("internalopni", admin)), backend_roles: ["admin"] },
      kibanaserver: await entry("kibanaserver", dashboards),
    };
    return { [USERS_FILE]: toYaml(users), "config.yml": toYaml(AUTHENTICATION) };
  }
  await generateOnce(ctx, secrets.config, {}, { derive });
  return secrets;
}

/** A new hash has a new salt, and would make the operator load the users again. */
async function keptHash(stored: unknown, password: string): Promise<string> {
  // A stored hash states its own cost, and a high one would take days to verify.
  const isUsable = typeof stored === "string" && new RegExp(`^\\$2[aby]\\$${COST}\\$[./A-Za-z0-9]{53}$`).test(stored);
  const isKept = isUsable && (verified.has(hashOf([password, stored])) || (await compare(password, stored)));
  const kept = isKept ? stored : await hash(password, COST);
  verified.add(hashOf([password, kept]));
  return kept;
}

import { boundedFetch, TerminalError, UrlRefusedError, type Context } from "watchbill";
import { allowedOnly } from "../../outside.ts";
import type { Settings } from "../../settings.ts";
import { NOAUTH, noauthIssuer, type Gateway, type OpenId, type OpenIdEndpoints } from "../gateway/kind.ts";

const SCOPES = "openid profile email";
const ENDPOINTS = ["authorization_endpoint", "token_endpoint", "userinfo_endpoint"] as const;

/** How the issuer is asked for its endpoints, if the Gateway does not list them. */
export function discoveryOf({ spec: { auth } }: Gateway): OpenId["discovery"] {
  return auth?.provider === "openid" && !auth.openid?.wellKnownConfiguration ? auth.openid?.discovery : undefined;
}

/** Grafana's `[auth.generic_oauth]`, so that it signs users in as the Gateway does. */
export async function genericOauth(ctx: Context<Settings>, gateway: Gateway): Promise<Record<string, unknown>> {
  const { provider, openid = {} } = gateway.spec.auth ?? {};
  if (provider === "noauth") {
    const issuer = noauthIssuer(gateway);
    return {
      enabled: true,
      scopes: SCOPES,
      client_id: NOAUTH.clientID,
      client_secret: NOAUTH.clientSecret,
      auth_url: `${issuer}/authorize`,
      token_url: `${issuer}/token`,
      api_url: `${issuer}/userinfo`,
      role_attribute_path: "grafana_role",
    };
  }
  const discovery = discoveryOf(gateway);
  const endpoints = discovery ? await discover(ctx, discovery) : openid.wellKnownConfiguration;
  if (provider !== "openid" || !ENDPOINTS.every((name) => endpoints?.[name])) {
    const needed = `discovery, or a wellKnownConfiguration with ${ENDPOINTS.join(", ")}`;
    throw new TerminalError(`Gateway ${gateway.metadata.name} needs noauth, or openid with ${needed}`);
  }
  return {
    enabled: true,
    scopes: openid.scopes?.join(" ") || SCOPES,
    client_id: openid.clientID,
    client_secret: openid.clientSecret,
    auth_url: endpoints?.authorization_endpoint,
    token_url: endpoints?.token_endpoint,
    api_url: endpoints?.userinfo_endpoint,
    allowed_domains: openid.allowedDomains?.join(" "),
    role_attribute_path: openid.roleAttributePath,
    role_attribute_strict: openid.roleAttributeStrict,
    email_attribute_path: openid.emailAttributePath,
    allow_sign_up: openid.allowSignUp,
    tls_skip_verify_insecure: openid.insecureSkipVerify,
    tls_client_cert: openid.tlsClientCert,
    tls_client_key: openid.tlsClientKey,
    tls_client_ca: openid.tlsClientCA,
  };
}

async function discover(
  ctx: Context<Settings>,
  { issuer, path }: NonNullable<OpenId["discovery"]>,
): Promise<OpenIdEndpoints> {
  const url = `${issuer.replace(/\/$/, "")}/${(path || ".well-known/openid-configuration").replace(/^\//, "")}`;
  try {
    const { status, body } = await boundedFetch(url, { ...allowedOnly(ctx), maxBytes: 256 * 1024 });
    if (status !== 200) throw new Error(`it answered ${status}`);
    const found = JSON.parse(body.toString()) as OpenIdEndpoints | null;
    if (found?.issuer !== issuer) throw new Error("it names another issuer");
    // Grafana would expand `${…}` and `$__file{…}` in them, and send the result to that server.
    const isUrl = (text: unknown): boolean => typeof text === "string" && /^https?:\/\/[^\s{}]+$/.test(text);
    const lacking = [...ENDPOINTS, "jwks_uri" as const].filter((name) => !isUrl(found[name]));
    if (lacking.length > 0) throw new Error(`it has no URL for ${lacking.join(", ")}`);
    return found;
  } catch (error) {
    const why = error instanceof SyntaxError ? "its answer is not JSON" : (error as Error).message;
    const failure = `OpenID discovery at ${issuer}: ${why}`;
    throw error instanceof UrlRefusedError
      ? new TerminalError(`${failure} (see the setting allowedHosts)`)
      : new Error(failure);
  }
}

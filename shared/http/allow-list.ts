import { isIP } from "node:net";
import ipaddr from "ipaddr.js";

const NAME = /^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)$/i;

/** Whether a text can stand in an allow list: a name, `*.suffix`, `*` for any name, an address, or a CIDR range. */
export function isAllowEntry(entry: string): boolean {
  return rangeOf(entry) !== undefined || NAME.test(entry);
}

/** Whether a URL's host may be looked up at all. An address must lie in a listed range. */
export function allowsHost(allow: readonly string[], hostname: string): boolean {
  const host = hostname.replace(/^\[|\]$|\.$/g, "").toLowerCase();
  if (isIP(host)) return isListed(allow, host);
  return allow.some((entry) => {
    const name = entry.toLowerCase();
    return name === "*" || (name.startsWith("*.") ? host.endsWith(name.slice(1)) : host === name);
  });
}

/** Whether an allowed name may lead to this address: a public one, or one in a listed range. */
export function allowsAddress(allow: readonly string[], address: string): boolean {
  const parsed = ipaddr.process(address);
  const isGlobal = parsed.kind() === "ipv4" || parsed.match(ipaddr.parseCIDR("2000::/3"));
  return (isGlobal && parsed.range() === "unicast") || isListed(allow, address);
}

function isListed(allow: readonly string[], address: string): boolean {
  const parsed = ipaddr.process(address);
  return allow.map(rangeOf).some((range) => range?.[0].kind() === parsed.kind() && parsed.match(range));
}

function rangeOf(entry: string): ReturnType<typeof ipaddr.parseCIDR> | undefined {
  const family = isIP(entry.split("/")[0] ?? "");
  const range = entry.includes("/") ? entry : `${entry}/${family === 4 ? 32 : 128}`;
  return family && ipaddr.isValidCIDR(range) ? ipaddr.parseCIDR(range) : undefined;
}

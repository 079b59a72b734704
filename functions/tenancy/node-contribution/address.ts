import { BlockList, isIP } from "node:net";
import { Refusal } from "../refusal.ts";

/** Link-local and metadata addresses, and those that mean "this machine" or many machines. No setting allows them. */
const NEVER = ["0.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/128", "fe80::/10", "fd00:ec2::/32", "ff00::/8"];

function checkHost(host: string): void {
  if (!isIP(host) || host.includes("%")) throw new Refusal("InvalidHost", "Host field must be an IP Address");
}

/** Refuses an address that the operator has not allowed. An IPv4 address counts as such in its IPv6 form, too. */
export function checkAllowed(host: string, allowedRanges: readonly string[]): void {
  checkHost(host);
  if (isWithin(host, allowedRanges) && !isWithin(host, NEVER)) return;
  throw new Refusal("HostNotAllowed", `spec.host: ${host} is not among the addresses that nodes may have`);
}

/** By value, since an IPv6 address has many spellings. */
export function isSameAddress(a: string, b: string): boolean {
  return isIP(a) > 0 && isWithin(a, [`${b}/${isIP(b) === 6 ? 128 : 32}`]);
}

function isWithin(host: string, ranges: readonly string[]): boolean {
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 6 ? "ipv6" : "ipv4");
  const list = new BlockList();
  for (const [network = "", bits] of ranges.map((range) => range.split("/"))) {
    list.addSubnet(network, Number(bits), familyOf(network));
  }
  return list.check(host, familyOf(host));
}

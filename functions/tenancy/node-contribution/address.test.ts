import { expect, test } from "vitest";
import { checkAllowed, isSameAddress } from "./address.ts";

// These only compare text. Nothing connects.
test("an address must lie in an allowed range, in whichever spelling", () => {
  for (const host of ["192.0.2.7", "::ffff:192.0.2.7"])
    expect(() => checkAllowed(host, ["192.0.2.0/24"])).not.toThrow();
  expect(() => checkAllowed("192.0.2.7", [])).toThrow("not among");
  expect(() => checkAllowed("::ffff:198.51.100.1", ["192.0.2.0/24"])).toThrow("not among");
  expect(isSameAddress("2001:db8::1", "2001:DB8:0::1")).toBe(true);
  expect(isSameAddress("name", "192.0.2.7")).toBe(false);
});

test.each(["169.254.7.7", "::ffff:a9fe:707", "fe80::7", "0.0.0.0", "::"])("no range allows %s", (host) => {
  expect(() => checkAllowed(host, ["0.0.0.0/0", "::/0"])).toThrow("not among");
});

test.each(["0x7f.1", "2130706433", "fe80::7%eth0", ""])("%j is not an IP address", (host) => {
  expect(() => checkAllowed(host, ["0.0.0.0/0", "::/0"])).toThrow("must be an IP Address");
});

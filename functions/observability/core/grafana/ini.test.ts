import { expect, test } from "vitest";
import { renderIni } from "./ini.ts";

test.for([
  ["plain text", "plain text"],
  ["a # b", '"""a # b"""'],
  ["ends in \\", '"""ends in \\"""'],
  ["x\n[security]\nadmin_user = me", '"""x\n[security]\nadmin_user = me"""'],
  ['x"""\n[security]', '`x"""\n[security]`'],
])("%j stays one value", ([value, written]) => {
  expect(renderIni({ users: { login_hint: value } }).ini.split("[users]\n")[1]).toBe(`login_hint = ${written}\n`);
});

test("what the format cannot hold is refused by name", () => {
  expect(() => renderIni({ users: { hint: '"""`\nx' } })).toThrow("spec.config.users.hint");
  expect(() => renderIni({ "a]\n[b": { key: 1 } })).toThrow("not a setting's name");
  expect(() => renderIni({ users: { hint: {} } })).toThrow("expected text");
});

test("credentials leave the file, unless they only say where one is", () => {
  const { ini, credentials } = renderIni({ database: { url: "mysql://u:p@db" }, smtp: { password: "${SMTP}" } });
  expect(credentials).toEqual({ "database.url": "mysql://u:p@db" });
  expect(ini).toContain("password = ${SMTP}\n");
  expect(ini).not.toContain("mysql");
});

test("a credential is known by its name's form", () => {
  const any = { renderer_token: "a", ha_redis_password: "b", tls_client_key: "c", token_url: "d", use_token: true };
  expect(Object.values(renderIni({ any }).credentials).sort()).toEqual(["a", "b", "c"]);
});

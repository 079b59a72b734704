import { expect, test } from "vitest";
import { parse } from "yaml";
import type { DataSource, GrafanaDataSource } from "./kinds.ts";
import { provision } from "./provisioning.ts";

const resource = (name: string, ...datasources: DataSource[]) =>
  ({ metadata: { namespace: "n", name }, spec: { datasources } }) as GrafanaDataSource;

test.for([
  ["pa$word$$", "pa$$word$$$$"],
  ["${GF_SECURITY_ADMIN_PASSWORD}", "$${GF_SECURITY_ADMIN_PASSWORD}"],
  ["$__file{/etc/grafana-credentials/smtp.password}", "$$__file{/etc/grafana-credentials/smtp.password}"],
  ["$__file{/etc/grafana-secrets/../passwd}", "$$__file{/etc/grafana-secrets/../passwd}"],
  ["$__file{/etc/grafana-secrets/mine/ca.crt}$A", "$$__file{/etc/grafana-secrets/mine/ca.crt}$$A"],
  ["$__file{/etc/grafana-secrets/mine/ca.crt}", "$__file{/etc/grafana-secrets/mine/ca.crt}"],
])("Grafana expands nothing in %s but a mounted Secret's file", ([text, written]) => {
  const { plain } = provision([resource("a", { name: text, customJsonData: { list: [{ text }] } })]);
  expect(parse(plain["n_a.yaml"]!).datasources).toEqual([{ name: written, jsonData: { list: [{ text: written }] } }]);
});

test("a URL that may hold a credential goes to the Secret", () => {
  const urls = { a: "http://u:p@db", b: "http://db?key=k", c: "http://db" };
  const { plain, secret } = provision(Object.entries(urls).map(([name, url]) => resource(name, { name, url })));
  expect([Object.keys(secret), Object.keys(plain)]).toEqual([["n_a.yaml", "n_b.yaml"], ["n_c.yaml"]]);
});

test("a name or uid that is taken in the organisation costs the newer resource", () => {
  const { plain, refusals } = provision([
    resource("a", { name: "one", uid: "u" }),
    resource("b", { name: "one", orgId: 1 }),
    resource("c", { name: "two", uid: "u" }),
    resource("d", { name: "one", uid: "u", orgId: 2 }),
  ]);
  expect(Object.keys(plain)).toEqual(["n_a.yaml", "n_d.yaml"]);
  expect([...refusals.values()]).toEqual([
    'organisation 1 already has a data source named "one", in a',
    'organisation 1 already has the uid "u", in a',
  ]);
});

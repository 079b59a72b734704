import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { allowsAddress, allowsHost, boundedFetch, isAllowEntry, jsonApi, UrlRefusedError } from "./index.ts";

describe("an allow list", () => {
  test.for([
    ["example.com", "EXAMPLE.com.", true],
    ["example.com", "a.example.com", false],
    ["*.example.com", "a.b.example.com", true],
    ["*.example.com", "badexample.com", false],
    ["*", "anything.example", true],
    ["*", "192.0.2.1", false],
    ["10.0.0.0/8", "10.1.2.3", true],
    ["10.0.0.0/8", "[::ffff:a01:203]", true],
    ["10.0.0.0/8", "inside.example", false],
    ["::1", "[::1]", true],
  ] as const)("of %s, asked for %s, says %s", ([entry, host, allowed]) => {
    expect(allowsHost([entry], host)).toBe(allowed);
  });

  test("lets a name lead to a private address only within a listed range", () => {
    const ipv4 = ["127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1"];
    const ipv6 = ["::", "::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "::a00:1", "64:ff9b::a00:1", "2002:a00:1::"];
    expect([...ipv4, ...ipv6].filter((address) => allowsAddress(["*"], address))).toEqual([]);
    expect(ipv4.filter((address) => allowsAddress(["10.0.0.0/8"], address))).toEqual(["10.0.0.1"]);
    expect(["93.184.0.1", "2600::1"].every((address) => allowsAddress([], address))).toBe(true);
  });

  test("takes no entry that could never match", () => {
    expect(["https://example.com", "example.com:80", "10.0.0.0/33", "a*.com", ""].filter(isAllowEntry)).toEqual([]);
  });
});

describe("against a server", () => {
  const seen: string[] = [];
  const server = createServer(({ url = "", headers }, response) => {
    seen.push(url);
    const [, route, rest = ""] = /^\/(\w+)\/?(.*)$/.exec(url) ?? [];
    if (route === "to") response.writeHead(302, { location: decodeURIComponent(rest) }).end();
    else if (route === "status") response.writeHead(Number(rest)).end("the password is wrong");
    else if (route === "stalls") response.write("x");
    else response.end(JSON.stringify(headers));
  });
  const options = { allow: ["127.0.0.1"], signal: new AbortController().signal };
  let port: number;
  let base: string;

  beforeAll(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    port = (server.address() as AddressInfo).port;
    base = `http://127.0.0.1:${port}`;
  });
  afterAll(() => void server.close().closeAllConnections());

  test("nothing is sent where the list does not allow it, by name, address or redirect", async () => {
    const named = `http://localhost:${port}/barred`;
    await expect(boundedFetch(`${base}/barred`, { ...options, allow: [] })).rejects.toThrow(UrlRefusedError);
    await expect(boundedFetch(named, { ...options, allow: ["localhost"] })).rejects.toThrow("a private address");
    await expect(boundedFetch(`${base}/to/${encodeURIComponent(named)}`, { ...options, redirects: 1 })).rejects.toThrow(
      "not among",
    );
    await expect(boundedFetch(`ftp://127.0.0.1:${port}/barred`, options)).rejects.toThrow("http or https");
    expect(seen).not.toContain("/barred");
    expect((await boundedFetch(named, { ...options, allow: ["localhost", "127.0.0.1"] })).status).toBe(200);
  });

  test("a redirect is followed only if asked, and without the headers", async () => {
    const request = { ...options, headers: { authorization: "mine" } };
    expect((await boundedFetch(`${base}/to/%2Fecho`, request)).status).toBe(302);
    const { body } = await boundedFetch(`${base}/to/%2Fecho`, { ...request, redirects: 1 });
    expect(Object.keys(JSON.parse(body.toString()))).toEqual(["host", "connection"]);
  });

  test("an answer that is too large or too slow is cut off", async () => {
    await expect(boundedFetch(`${base}/echo`, { ...options, maxBytes: 5 })).rejects.toThrow("larger than 5 bytes");
    await expect(boundedFetch(`${base}/stalls`, { ...options, timeoutMs: 50 })).rejects.toThrow("within 0.05 s");
  });

  test("only 404 means absent, and an error does not repeat the body", async () => {
    const api = jsonApi(base, options);
    expect([await api.get("/status/404"), await api.delete("/status/404")]).toEqual([undefined, undefined]);
    await expect(api.get("/status/503")).rejects.toThrow(/^GET \/status\/503 answered 503$/);
    await expect(api.get("/status/200")).rejects.toThrow("other than JSON");
    await expect(api.delete("/users/..")).rejects.toThrow("cannot be names");
  });
});

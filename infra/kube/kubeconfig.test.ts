import { expect, test } from "vitest";
import { parseInlineAccess } from "./kubeconfig.ts";

const TOKEN = "token-that-must-not-show";

function kubeconfig(user: object, cluster: object = {}) {
  return JSON.stringify({
    "current-context": "c",
    contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
    clusters: [{ name: "c", cluster: { server: "https://member.invalid", ...cluster } }],
    users: [{ name: "u", user }],
  });
}

test("a kubeconfig from a Secret gives its inline credentials", async () => {
  const access = await parseInlineAccess(
    `\uFEFF${kubeconfig({ token: TOKEN }, { "certificate-authority-data": btoa("ca") })}\r\n`,
  );
  expect(await access.credentials()).toMatchObject({
    headers: { Authorization: `Bearer ${TOKEN}` },
    tls: { ca: Buffer.from("ca") },
  });
});

test.each([
  ["exec", kubeconfig({ exec: { command: "true" } })],
  ["auth-provider", kubeconfig({ "auth-provider": { name: "oidc" } })],
  ...["tokenFile", "token-file", "client-certificate", "client-key"].map((field) => [
    field,
    kubeconfig({ [field]: "absent.pem" }),
  ]),
  ["certificate-authority", kubeconfig({}, { "certificate-authority": "absent.pem" })],
])("it may not have %s", async (field, text) => {
  await expect(parseInlineAccess(text)).rejects.toThrow(`has "${field}"`);
});

test.each([TOKEN, `users: *${TOKEN}`, `current-context: ${TOKEN}`, kubeconfig({}, { server: TOKEN })])(
  "an error does not quote it: %#",
  async (text) => {
    await expect(parseInlineAccess(text)).rejects.toThrow(
      /^it holds no kubeconfig whose current context names a cluster with a URL$/,
    );
  },
);

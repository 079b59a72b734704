// A webhook that allows everything at once: the least that admission can cost.
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { createAuthority, issue } from "../../infra/webhook/x509.ts";

const authority = await createAuthority("allow-all", new Date(Date.now() + 3_600_000));
const server = createServer(await issue(authority, "127.0.0.1"), (request, response) => {
  let body = "";
  request.on("data", (chunk) => (body += chunk));
  request.on("end", () => {
    const {
      apiVersion,
      kind,
      request: { uid },
    } = JSON.parse(body);
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ apiVersion, kind, response: { uid, allowed: true } }));
  });
});
server.listen(0, "127.0.0.1", () => {
  process.send?.({
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    caBundle: btoa(authority.cert),
  });
});
process.on("disconnect", () => process.exit());

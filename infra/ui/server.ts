import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage } from "node:http";
import { isIP, isIPv6, type AddressInfo } from "node:net";
import { join } from "node:path";
import { messageOf } from "../../shared/index.ts";
import { HistoryError } from "../history/index.ts";
import { createController } from "../loops/waiting.ts";
import type { NatsAccess } from "../nats/access.ts";
import { Bus } from "../nats/bus.ts";
import { packageRoot } from "../project/own-package.ts";
import { questionsFor, type Questions } from "./questions.ts";

const PAGE = join(packageRoot, "dist/infra/ui/page");
const FILES = new Map([
  ["/", { name: "index.html", type: "text/html" }],
  ["/main.js", { name: "main.js", type: "text/javascript" }],
  ["/main.css", { name: "main.css", type: "text/css" }],
  ["/icon.svg", { name: "icon.svg", type: "image/svg+xml" }],
]);
const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
    ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((name) => `${name} 'none'`),
    // No text can become markup, even by a mistake of ours.
    "require-trusted-types-for 'script'",
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cache-control": "no-store",
};
const CODES = { "bad-input": 400, "unknown-kind": 404, "not-found": 404, "before-retention": 404, "no-log": 503 };

export interface UiOptions {
  natsUrl: string;
  /** By default from the environment. */
  natsAccess?: NatsAccess;
  address: string;
  port: number;
  /** Names that browsers may use, besides `localhost` and addresses. */
  hosts?: string[];
  /** By default a random one. */
  token?: string;
}

export interface Ui {
  origin: string;
  /** Opens the page with its token. A browser sends no fragment to any server, so it stays out of logs. */
  link: string;
  close(): Promise<void>;
}

interface Reply {
  status: number;
  type: string;
  body: string | Buffer;
}

/** Serves the page to anyone, and its data to those who have the token. */
export async function serveUi(options: UiOptions): Promise<Ui> {
  const { address, port, token = randomBytes(24).toString("base64url") } = options;
  const hosts = ["localhost", address, ...(options.hosts ?? [])].map((name) => name.toLowerCase());
  const bus = await Bus.connect(options.natsUrl, options.natsAccess);
  const stop = createController();
  const questions = questionsFor(bus, stop.signal);

  async function answer({ method, url = "", headers }: IncomingMessage): Promise<Reply> {
    // A site that points its own name at this address would otherwise be the page's origin.
    const host = (headers.host ?? "").replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1");
    if (!isIP(host) && !hosts.includes(host.toLowerCase())) return refusal(421, "unknown host name; see --allow-host");
    if (method !== "GET" && method !== "HEAD") return refusal(405, "this page is read-only");
    const [, path = "", query] = /^([^?]*)(.*)$/.exec(url) ?? [];
    const file = FILES.get(path);
    if (file) return { status: 200, type: file.type, body: await readFile(join(PAGE, file.name)) };
    if (!isSame(headers.authorization ?? "", `Bearer ${token}`)) return refusal(401, "the token is missing or wrong");
    const name = path.replace(/^\/api\//, "");
    if (!Object.hasOwn(questions, name)) return refusal(404, "there is no such path");
    return json(200, await questions[name as keyof Questions](new URLSearchParams(query)));
  }

  const server = createServer((request, response) => {
    void answer(request)
      .catch((error: unknown) => refusal(error instanceof HistoryError ? CODES[error.reason] : 503, messageOf(error)))
      .then(({ status, type, body }) =>
        response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body),
      );
  });
  async function close(): Promise<void> {
    stop.abort();
    server.close().closeAllConnections();
    await bus.close();
  }
  await once(server.listen(port, address), "listening").catch(async (cause: unknown) => {
    await close();
    throw new Error(`cannot serve the page: ${messageOf(cause)}`, { cause });
  });
  const shown = address === "0.0.0.0" || address === "::" ? "localhost" : isIPv6(address) ? `[${address}]` : address;
  const origin = `http://${shown}:${(server.address() as AddressInfo).port}`;
  return { origin, link: `${origin}/#token=${encodeURIComponent(token)}`, close };
}

function json(status: number, value: unknown): Reply {
  return { status, type: "application/json", body: JSON.stringify(value) };
}

function refusal(status: number, error: string): Reply {
  return json(status, { error });
}

function isSame(given: string, expected: string): boolean {
  return timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", expected, "buffer"));
}

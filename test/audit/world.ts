import { spawn } from "node:child_process";
import { once } from "node:events";
import { tmpdir } from "node:os";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { historyHead } from "../../infra/audit/appender.ts";
import type { Entry } from "../../infra/history/index.ts";
import type { Bus } from "../../infra/nats/bus.ts";
import { openEvents, openHistory } from "../../infra/nats/layout.ts";
import { COMMAND } from "../support/replica.ts";

/** Starts the built command, which knows of nothing but NATS. */
export function startCommand(natsUrl: string, args: string[]) {
  return spawn(process.execPath, [COMMAND, ...args], { cwd: tmpdir(), env: { NATS_URL: natsUrl } });
}

export async function command(natsUrl: string, args: string[], stdin = "") {
  const child = startCommand(natsUrl, args);
  child.stdin.on("error", () => {}).end(stdin);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
  return { code, stdout, stderr };
}

/** Waits until HISTORY has all that EVENTS has now. */
export async function copied(bus: Bus) {
  const events = await openEvents(bus, "read");
  const end = (await events.info()).state.last_seq;
  const position = async () => (await historyHead(await openHistory(bus, "read"))).position;
  await expect.poll(position, { interval: 20 }).toBeGreaterThanOrEqual(end);
}

/** Such as `updated spec.n=2` or `gap relist`. */
export function brief(entry: Entry) {
  if (entry.type === "redaction") return entry.type;
  if (entry.type === "gap") return `gap ${entry.reason}`;
  const changes = entry.changes.filter(({ path }) => !path.startsWith("metadata."));
  return [entry.type, ...changes.map(({ path, to }) => `${path}=${String(to)}`)].join(" ");
}

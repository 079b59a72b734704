import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { ending } from "../../infra/local/tether.ts";
import { Bus } from "../../infra/nats/bus.ts";
import { accessFromEnvironment } from "../../infra/nats/access.ts";
import { openHistory } from "../../infra/nats/layout.ts";
import type { Status } from "../../infra/status/status.ts";
import { COMMAND } from "../support/replica.ts";
import { readAll } from "../support/streams.ts";
import { environment, watchbill } from "./service.ts";

export async function status(): Promise<Status> {
  return JSON.parse(await watchbill("tunnel", "--", "status", "--output=json"));
}

/** The audit log's records under a filter such as `object.>`, as text, read the way that people read them. */
export async function history(filter: string) {
  const tunnel = spawn(process.execPath, [COMMAND, "tunnel"], {
    env: environment,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = ending(tunnel);
  try {
    const variables: Record<string, string> = {};
    for await (const line of createInterface(tunnel.stdout)) {
      const [, name, value] = /^export (\w+)='?(.*?)'?$/.exec(line) ?? [];
      variables[name!] = value!;
      if (variables.NATS_URL && variables.NATS_CREDS && variables.NATS_CA) break;
    }
    const bus = await Bus.connect(variables.NATS_URL ?? "", accessFromEnvironment(variables));
    try {
      const records = await readAll(await openHistory(bus, "read"), filter);
      return records.map(({ data }) => Buffer.from(data).toString());
    } finally {
      await bus.close();
    }
  } finally {
    tunnel.kill();
    await ended;
  }
}

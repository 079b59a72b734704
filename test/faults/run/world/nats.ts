import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startNatsServer, type NatsServer } from "../../../../infra/local/nats.ts";
import { becomesReady } from "../../../../infra/local/readiness.ts";
import type { StartingGroup } from "../../../../infra/local/server-group.ts";
import type { ServerSpec } from "../../../../infra/local/server.ts";
import type { Link } from "./link.ts";
import type { Site } from "./site.ts";

const NAMES = ["nats-0", "nats-1", "nats-2"];

interface StreamDetail {
  name: string;
  cluster?: { leader?: string };
  state: { messages: number; last_seq: number };
}

/** Three nodes whose routes all go through links, and which tell nobody of any other way to them. */
export async function startNats(site: Site, group: StartingGroup, program: string) {
  const fileOf = (name: string, ending: string) => join(site.directory, `${name}.${ending}`);
  const allow = (bytes: number) =>
    writeFileSync(
      fileOf("accounts", "conf"),
      `accounts { faults { jetstream { max_file: ${bytes} }, users [{ user: all, password: all }] } }\n`,
    );
  allow(-1);

  const routes: { ends: string[]; link: Link }[] = [];
  const ports = new Map<string, number>();
  for (const name of NAMES) ports.set(name, await site.port(`${name}-route`));
  const deadEnd = await site.link(await site.port("dead-end"));
  deadEnd.cut("reset");

  const nodes: NatsServer[] = [];
  for (const [name, port] of ports) {
    const own: Link[] = [];
    for (const peer of NAMES.filter((other) => other !== name)) {
      own.push(await site.link(ports.get(peer)!));
      routes.push({ ends: [name, peer], link: own.at(-1)! });
    }
    // A reload forgets most flags, and then refuses what it takes for a change.
    const config = `
      include accounts.conf
      no_auth_user: all
      server_name: ${name}
      jetstream { store_dir: ${JSON.stringify(join(site.directory, name))} }
      cluster {
        name: faults
        listen: "127.0.0.1:${port}"
        routes: ${JSON.stringify(own.map(({ address }) => `nats://${address}`))}
        advertise: "${deadEnd.address}"
        no_advertise: true
      }\n`;
    writeFileSync(fileOf(name, "conf"), config);
    // Unlike standard output, this log is kept across restarts.
    const flags = [`--config=${fileOf(name, "conf")}`, `--log=${fileOf(name, "all.log")}`];
    const start = (spec: ServerSpec) =>
      group.start({ ...spec, args: spec.args.filter((arg) => !arg.startsWith("--store_dir")) });
    nodes.push(await startNatsServer({ ...group, start }, program, name, flags));
  }

  async function reload({ name, pid }: NatsServer) {
    const answers = () =>
      readFileSync(fileOf(name, "all.log"), "utf8").match(/(Reloaded|Failed to reload) server.*/g) ?? [];
    const before = answers().length;
    process.kill(pid!, "SIGHUP");
    await becomesReady(async () => answers().length > before);
    const answer = answers()[before];
    if (!answer?.startsWith("Reloaded")) throw new Error(`${name} did not take its new limit: ${answer}`);
  }

  const ask = (node: NatsServer, path: string) => fetch(node.monitorUrl + path, { signal: AbortSignal.timeout(3000) });
  async function streamsOn(node: NatsServer) {
    const answer = await ask(node, "/jsz?accounts=true&streams=true")
      .then((response) => response.json() as Promise<{ account_details?: { stream_detail?: StreamDetail[] }[] }>)
      .catch(() => undefined);
    return answer?.account_details?.flatMap((account) => account.stream_detail ?? []) ?? [];
  }
  async function complaints() {
    const answers = nodes.map(async (node) => {
      const text = await ask(node, "/healthz").then((response) => response.text(), String);
      return text.includes('"ok"') ? [] : `${node.name}: ${text}`;
    });
    return (await Promise.all(answers)).flat();
  }

  return {
    nodes,
    /** The routes between these nodes, or all routes of one node. */
    routesOf: (...ends: NatsServer[]) =>
      routes.filter((route) => ends.every(({ name }) => route.ends.includes(name))).map(({ link }) => link),
    /** Sets the account's room on disk; -1 is no limit. */
    async limit(bytes: number) {
      allow(bytes);
      await Promise.all(nodes.map(reload));
    },
    async leaderOf(stream: string) {
      const leader = (await streamsOn(nodes[0]!)).find(({ name }) => name === stream)?.cluster?.leader;
      return nodes.find(({ name }) => name === leader);
    },
    /** Until then, the loss of another node is one too many. */
    untilHealthy: (signal?: AbortSignal) => becomesReady(async () => (await complaints()).length === 0, signal),
    /** What is wrong with NATS by its own account, whatever its clients do. */
    async ownFaults() {
      const copies = (await Promise.all(nodes.map(streamsOn))).flat();
      const diverged = [...new Set(copies.map(({ name }) => name))].flatMap((stream) => {
        const states = copies.filter(({ name }) => name === stream).map(({ state }) => state);
        const differ = states.some((a) => states.some((b) => a.last_seq === b.last_seq && a.messages !== b.messages));
        const apart = Math.max(...states.map((a) => a.last_seq)) - Math.min(...states.map((a) => a.last_seq)) > 100;
        const counts = states.map(({ messages, last_seq }) => `${messages} up to ${last_seq}`).join(", ");
        return differ || apart ? `the nodes' copies of ${stream} differ: ${counts}` : [];
      });
      return [...(await complaints()), ...diverged];
    },
  };
}

import "../local/no-downloads.ts";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { startLocalNats } from "../../infra/local/nats.ts";
import { COMMAND, watchbill } from "../support/replica.ts";
import { withBus } from "../support/streams.ts";
import { fillLog, VERSIONS } from "./audit-log.ts";
import { median, residentMegabytes, type Figure } from "./rig.ts";

const SMALL = 1000;
const LARGE = 100_000;
const SAMPLES = 7;
/** NATS 2.9 keeps a block in memory for 5 s, and no question may profit from the one before. */
const BLOCK_CACHE_MS = 6000;

interface Log {
  objects: number;
  natsUrl: string;
  middle: string;
}

/** Each command, and what its output must hold. */
const QUESTIONS: Record<string, (name: string, log: Log) => [args: string[], expected: string]> = {
  history: (name) => [["history", `configmap/${name}`], '"version 1" → "version 2"'],
  "get --at": (name, { middle }) => [["get", `configmap/${name}`, "--at", middle], `version ${VERSIONS / 2}`],
  why: (name) => [["why", `configmap/${name}`], "enqueued by step 1"],
};

/** One object's questions in a small log and a large one, and the commands that read all of it. */
export async function audit(): Promise<Figure[]> {
  const directory = await mkdtemp(join(tmpdir(), "watchbill-bench-"));
  const servers = await Promise.all(
    [SMALL, LARGE].map((size) => startLocalNats({ directory: join(directory, `${size}`) })),
  );
  try {
    const logs: Log[] = [];
    for (const [index, { natsUrl, nats }] of servers.entries()) {
      const objects = [SMALL, LARGE][index]!;
      logs.push({ objects, natsUrl, middle: await withBus(natsUrl, (bus) => fillLog(bus, objects)) });
      // So that NATS has none of it in memory.
      await nats.stop();
      await nats.start();
    }
    const figures = [await ask(logs, "history", 0, ", just after NATS has started")];
    for (const [index, name] of Object.keys(QUESTIONS).entries()) {
      await sleep(BLOCK_CACHE_MS);
      figures.push(await ask(logs, name, index + 1));
    }
    return [...figures, ...(await readAll(logs))];
  } finally {
    await Promise.all(servers.map(({ stop }) => stop()));
    await rm(directory, { recursive: true });
  }
}

async function ask(logs: Log[], command: string, offset: number, when = ""): Promise<Figure> {
  const times = logs.map((): number[] => []);
  for (let sample = 0; sample < SAMPLES; sample++) {
    for (const [side, log] of logs.entries()) {
      // Another object each time, whose records lie in other blocks.
      const [args, expected] = QUESTIONS[command]!(
        `w${Math.floor(((sample / SAMPLES) * log.objects) / 2) + offset}`,
        log,
      );
      const started = performance.now();
      const output = await watchbill({ natsUrl: log.natsUrl, kubeconfig: "" }, ...args);
      times[side]!.push(performance.now() - started);
      if (!output.includes(expected)) throw new Error(`${args.join(" ")} gave:\n${output}`);
    }
  }
  const [small = 0, large = 0] = times.map(median);
  return {
    measure: `\`${command}\` of one object, ${eventsOf(logs[1]!)} events against ${eventsOf(logs[0]!)}${when}`,
    result: `${(large / small).toFixed(2)} times; ${large.toFixed(0)} against ${small.toFixed(0)} ms`,
    target: "at most 2",
    met: large <= 2 * small,
  };
}

async function readAll([, large]: Log[]): Promise<Figure[]> {
  const [exported, verified] = [await watch(large!, "export"), await watch(large!, "verify")];
  const records = Number(/Exported ([\d,]+)/.exec(exported.messages)![1]!.replaceAll(",", ""));
  if (records < large!.objects * VERSIONS) throw new Error(exported.messages);
  const quarter = Math.ceil(exported.memory.length / 4);
  const peaks = [0, 1, 2, 3].map((part) => Math.max(0, ...exported.memory.slice(part * quarter, (part + 1) * quarter)));
  const rate = ({ seconds }: { seconds: number }) =>
    `${Math.round(records / seconds).toLocaleString("en-US")} records/s`;
  return [
    {
      measure: `\`export\` of ${eventsOf(large!)} events, and its memory in each quarter`,
      result: `${rate(exported)}; ${peaks.join(", ")} MB`,
      target: "flat",
      // In the first quarter the heap is still growing to its working size.
      met: Math.max(...peaks.slice(2)) <= 1.15 * peaks[1]!,
    },
    { measure: "`verify` of the same", result: `${rate(verified)}; ${Math.max(...verified.memory)} MB` },
  ];
}

/** Runs a command to its end, and notes its memory on the way. */
async function watch({ natsUrl }: Log, command: string) {
  const started = performance.now();
  const child = spawn(process.execPath, [COMMAND, command], { env: { NATS_URL: natsUrl } });
  child.stdout.resume();
  const memory: number[] = [];
  const sampling = setInterval(() => memory.push(residentMegabytes(child.pid)), 500);
  const exited = once(child, "exit").finally(() => clearInterval(sampling));
  const [messages, [code]] = await Promise.all([text(child.stderr), exited]);
  if (code !== 0) throw new Error(`${command} failed: ${messages}`);
  return { seconds: (performance.now() - started) / 1000, memory, messages };
}

function eventsOf({ objects }: Log) {
  return (objects * VERSIONS).toLocaleString("en-US");
}

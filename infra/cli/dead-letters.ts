import { pause } from "../loops/waiting.ts";
import { JetStreamError } from "../nats/bus.ts";
import { openService } from "../nats/layout.ts";
import type { Stream } from "../nats/stream.ts";
import { token } from "../nats/subjects.ts";
import { readProject } from "../project/project.ts";
import { DeadLetters, type DeadLetter } from "../sinks/dead-letters.ts";
import { GAP } from "../sinks/events.ts";
import { redeliveryKey } from "../sinks/records.ts";
import { escaped, print, table } from "./terminal.ts";
import { withBus } from "./with-bus.ts";

const MOST_SHOWN = 1000;
const TAKEN_UP_WITHIN_MS = 5000;

export interface DeadLetterFlags {
  config: string;
  output?: "json";
  redeliver?: boolean;
  discard?: boolean;
}

export async function deadLetters(sink: string | undefined, flags: DeadLetterFlags): Promise<void> {
  if (!sink && (flags.redeliver || flags.discard)) throw new Error("name the sink whose dead letters you mean");
  const { name: service } = await readProject(flags.config);
  await withBus(async (bus) => {
    const streams = await openService(bus, "read", service).catch(
      JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND),
    );
    if (!streams) throw new Error(`the service ${service} has never run on this NATS server`);
    const letters = new DeadLetters(bus, service);
    if (!sink || !(flags.redeliver || flags.discard)) return await list(letters, sink ? token(sink) : "*", flags);
    const count = (await letters.counts()).get(sink);
    if (!count) throw new Error(`the sink "${sink}" has no dead letters`);
    await (flags.discard ? letters.discard(sink) : requestRedelivery(streams.records, sink, await letters.end()));
    console.log(`${sink}: ${count} ${flags.discard ? "discarded" : "being tried again; those that fail stay listed"}`);
  });
}

async function requestRedelivery(records: Stream, sink: string, end: number): Promise<void> {
  const sequence = await records.put(redeliveryKey(sink), end);
  for (const started = performance.now(); await records.get(redeliveryKey(sink)); await pause(50)) {
    if (performance.now() - started < TAKEN_UP_WITHIN_MS) continue;
    await records.remove(sequence);
    throw new Error(`no dispatcher is serving the sink "${sink}", or it is still redelivering`);
  }
}

async function list(letters: DeadLetters, filter: string, { output }: DeadLetterFlags): Promise<void> {
  const rows: string[][] = [];
  let count = 0;
  for await (const { value } of letters.read(filter, new AbortController().signal)) {
    if (output) await print(`${count === 0 ? "[" : ","}\n${escaped(JSON.stringify(value))}`);
    else if (count < MOST_SHOWN) rows.push(rowOf(value));
    count++;
  }
  if (output) return console.log(count === 0 ? "[]" : "\n]");
  process.stdout.write(table(["SINK", "TIME", "EVENT", "KIND", "OBJECT", "ERROR"], rows) || "No dead letters.\n");
  if (count > MOST_SHOWN) console.log(`${count - MOST_SHOWN} more; -o json lists all.`);
}

function rowOf({ sink, time, error, event }: DeadLetter): string[] {
  const kind = event.type === GAP ? event.data.kind : event.kind;
  return [sink, time, event.type.replace(/.*\./, ""), kind, event.subject ?? "", error];
}

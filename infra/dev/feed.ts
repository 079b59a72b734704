import { LRUCache } from "lru-cache";
import type { VerdictEvent } from "../admission/verdict-log.ts";
import type { RunEvent } from "../dispatcher/run-record.ts";
import { textOf } from "../nats/bus.ts";
import type { Stream } from "../nats/stream.ts";
import { adviceForUndeclared, MISSING_RIGHT } from "./advice.ts";
import type { Printer } from "./printer.ts";
import { isOwn, type Snapshot } from "./sources.ts";
import { describeRun, describeVerdict, framesIn, type Entry } from "./wording.ts";

const LEVELS = ["debug", "info", "warn", "error", "fatal"];
/** Long enough for advice to come below the line of the run or verdict that it is about. */
const ADVICE_AFTER_MS = 200;

type LogLine = Record<"level" | "time" | "msg", string> &
  Partial<Record<"function" | "sink" | "key" | "run" | "event" | "type" | "stack" | "at" | "error", string>> & {
    advice?: string;
    ms?: number;
  };

/** Turns runs and verdicts, as the audit log gets them, and the log lines of `dev`'s processes into printed lines. */
export class Feed {
  /** Records hold no stack, but a log line that comes before them does. */
  readonly #stacks = new LRUCache<string, string>({ max: 1000 });
  #snapshot: Snapshot | undefined;
  #files: ReadonlySet<string> = new Set();

  constructor(
    private readonly printer: Printer,
    private readonly level: string,
  ) {}

  /** Says which code runs from now on. */
  running(snapshot: Snapshot): void {
    this.#snapshot = snapshot;
    const packed = snapshot.bundles.flatMap(({ fn, files }) => (fn.pack ? files : files.filter(isOwn)));
    this.#files = new Set(packed);
    this.printer.forget();
  }

  follow({ bus, prefix }: Stream): void {
    const on = <Event>(keys: string, receive: (event: Event) => void): unknown =>
      // The log line may be waiting in this same turn of the event loop.
      bus.subscribe(prefix + keys, ({ data }) => setImmediate(() => receive(JSON.parse(textOf(data)) as Event)));
    on<RunEvent>("run.>", ({ id, data }) => this.#show(describeRun(data), id));
    on<VerdictEvent>("verdict.>", ({ time, data }) => {
      const entry = describeVerdict(data, new Date(time));
      if (entry) this.#show(entry, data.outcome === "error" ? `${entry.function} ${entry.key}` : "");
    });
  }

  /** Takes a line of a process's output. */
  line(text: string): void {
    const line = parseLogLine(text);
    if (!line) return this.printer.output(text);
    const { level, time, msg, sink, function: name = sink ?? "", key = "", run, event, stack, at, ...rest } = line;
    switch (msg) {
      case "run finished":
        return;
      case "run failed":
      case "sink threw":
        return void this.#stacks.set(run ?? event ?? "", stack);
      case "admission failed":
        return void this.#stacks.set(`${name} ${key}`, stack);
      case MISSING_RIGHT:
        return void setTimeout(() => this.printer.advice(name, line.advice ?? ""), ADVICE_AFTER_MS);
      case "delivered":
      case "delivery failed": {
        const { type, error, ms } = line;
        if (!sink || !type) break;
        const ending = error
          ? ({ outcome: "error", tone: "bad" } as const)
          : ({ outcome: msg, tone: "quiet" } as const);
        const story = type.split(".").slice(2).join(" ");
        return this.#show({ at: new Date(time), function: name, key, story, ms, error, ...ending }, event ?? "");
      }
    }
    if (LEVELS.indexOf(level) < LEVELS.indexOf(this.level)) return;
    const fields = Object.entries(rest).flatMap(([field, value]) =>
      field === "pid" || field === "hostname" ? [] : `${field}=${JSON.stringify(value)}`,
    );
    this.printer.log(
      new Date(time),
      level,
      name,
      key,
      [msg, ...fields].join(" "),
      framesIn(String(stack ?? at), this.#files),
    );
  }

  #show(entry: Entry, id: string): void {
    const stack = String(this.#stacks.get(id) ?? "");
    this.printer.entry(entry, framesIn(stack, this.#files));
    const project = this.#snapshot?.project;
    const advice = entry.error && project && adviceForUndeclared(entry.error, stack, entry.function, project);
    if (advice) this.printer.advice(entry.function, advice);
  }
}

function parseLogLine(text: string): LogLine | undefined {
  if (!/^\{"level":"\w+","time":"/.test(text)) return undefined;
  try {
    const line = JSON.parse(text) as LogLine;
    // A function may log fields of these names, with values of any type.
    const names = [line.function, line.sink, line.key, line.advice, line.level, line.msg];
    return names.every((each) => each === undefined || typeof each === "string") ? line : undefined;
  } catch {
    return undefined;
  }
}

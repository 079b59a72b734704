import { SHARDS } from "../dispatcher/work.ts";
import { JetStreamError } from "../nats/bus.ts";
import { readStatus, type Status } from "../status/status.ts";
import { optionalProject } from "./declared.ts";
import { jsonText, printable, table } from "./terminal.ts";
import { withBus } from "./with-bus.ts";

const MOST_KEYS_SHOWN = 50;

export async function status({ config, output }: { config: string; output?: "json" }): Promise<void> {
  const service = (await optionalProject(config))?.name;
  await withBus(async (bus) => {
    const found = await readStatus(bus, service, new AbortController().signal).catch(
      JetStreamError.tolerate(JetStreamError.STREAM_NOT_FOUND),
    );
    if (!found) throw new Error('Watchbill has not run on this NATS server; start it with "watchbill run"');
    process.stdout.write(output === "json" ? jsonText(found) : render(found));
  });
}

function render({ healthy, problems, bridge, audit, watches, services }: Status): string {
  const functions = services.flatMap((service) => service.functions.map((fn) => ({ ...fn, service: service.name })));
  const failing = functions.flatMap((fn) =>
    fn.failing.map((key) => ({ ...key, function: `${fn.service}/${fn.name}` })),
  );
  const fights = functions.flatMap((fn) =>
    fn.fights.map((fight) => ({ ...fight, function: `${fn.service}/${fn.name}` })),
  );
  return [
    healthy ? "Healthy.\n" : `Not healthy:\n${problems.map((problem) => `  ${printable(problem)}\n`).join("")}`,
    table(
      ["ROLE", "REPLICA", "LAG"],
      [
        ["bridge", bridge.replica ?? "<none>", ""],
        ["audit", audit.replica ?? "<none>", audit.lag],
      ],
    ),
    table(
      ["WATCH", "CACHED", "STATE", "PROBLEM"],
      watches.map(({ kind, projection, state, problem = "" }) => [kind, projection, state, problem]),
    ),
    table(
      ["SERVICE", "REPLICAS", "SHARDS", "LAG"],
      services.map(({ name, replicas, shards, lag }) => [name, replicas.length, `${shards}/${SHARDS}`, lag]),
    ),
    table(
      ["FUNCTION", "QUEUED", "TIMERS", "FAILING"],
      functions.map((fn) => [`${fn.service}/${fn.name}`, fn.queued, fn.timers, fn.failing.length]),
    ),
    table(
      ["FUNCTION", "SCHEDULE", "LAST TICK", "NEXT TICK"],
      functions.flatMap(({ service, name, schedule }) =>
        schedule
          ? [[`${service}/${name}`, schedule.text, schedule.lastTick ?? "<none>", schedule.nextTick ?? "<none>"]]
          : [],
      ),
    ),
    table(
      ["FUNCTION", "PAUSED KEY", "SINCE", "WAITING"],
      functions.flatMap(({ service, name, pauses }) =>
        pauses.map(({ key = "<all>", since, waiting }) => [`${service}/${name}`, key, since, waiting]),
      ),
    ),
    table(
      ["SINK", "LAG", "FAILING", "DEAD LETTERS", "GAPS", "LAST ERROR"],
      services.flatMap(({ name, sinks }) =>
        sinks.map((sink) => {
          const label = `${name}/${sink.name}${sink.removed ? " (removed)" : ""}`;
          return [label, sink.lag, sink.failing, sink.deadLetters, sink.gaps, sink.error ?? ""];
        }),
      ),
    ),
    table(
      ["FUNCTION", "FAILING KEY", "FAILURES", "NEXT RETRY", "LAST ERROR"],
      failing
        .slice(0, MOST_KEYS_SHOWN)
        .map((key) => [
          key.function,
          key.key,
          key.failures,
          key.nextRetry ?? (key.paused ? "<paused>" : "<on change>"),
          key.error ?? "",
        ]),
    ),
    failing.length > MOST_KEYS_SHOWN ? `${failing.length - MOST_KEYS_SHOWN} more keys fail; -o json lists all.\n` : "",
    fights.length > 0 ? "Another writer keeps undoing what these keys write, so they have been slowed down:\n" : "",
    table(
      ["FUNCTION", "KEY", "FIGHTS OVER", "FIELDS", "WITH", "ROUNDS", "PAUSE"],
      fights
        .slice(0, MOST_KEYS_SHOWN)
        .map((fight) => [
          fight.function,
          fight.key,
          `${fight.kind} ${fight.name}`,
          fight.fields.join(",") || "<object>",
          fight.rivals.join(",") || "<unknown>",
          fight.rounds,
          `${fight.pauseMs / 1000}s`,
        ]),
    ),
    fights.length > MOST_KEYS_SHOWN ? `${fights.length - MOST_KEYS_SHOWN} more fights; -o json lists all.\n` : "",
  ]
    .filter(Boolean)
    .join("\n");
}

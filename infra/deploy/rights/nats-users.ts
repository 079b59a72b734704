import { distinct } from "./grants.ts";

/** The subjects that a NATS user may use. Everything else is forbidden. */
export interface NatsUser {
  name: string;
  publish: string[];
  subscribe: string[];
}

type StreamName = readonly [name: string, prefix: string];

const API = "$JS.API";
const STATE: StreamName = ["WATCHBILL_STATE", "watchbill.state."];
const EVENTS: StreamName = ["WATCHBILL_EVENTS", "watchbill.events."];
const HISTORY: StreamName = ["WATCHBILL_HISTORY", "watchbill.history."];
const BASELINE: StreamName = ["WATCHBILL_BASELINE", "watchbill.baseline."];
const CONTROL: StreamName = ["KV_watchbill", "$KV.watchbill."];
const PLATFORM = [STATE, EVENTS, CONTROL];
/** A permission cannot match part of a stream's name, so these stand for those of every service. */
const ANY_RECORDS: StreamName = ["*", "$KV."];
const ANY_WORK: StreamName = ["*", "watchbill.work."];
const ANY_DEAD_LETTERS: StreamName = ["*", "watchbill.dead."];

const calls = (verbs: string[], ...streams: StreamName[]): string[] =>
  streams.flatMap(([name]) => verbs.map((verb) => `${API}.STREAM.${verb}.${name}`));

const keys = ([, prefix]: StreamName, ...filters: string[]): string[] => filters.map((filter) => prefix + filter);

/** Only the form of consumer creation that names its filter in the subject, where a permission can see it. */
function following(stream: StreamName, ...filters: string[]): string[] {
  const [name] = stream;
  return [
    ...keys(stream, ...filters).map((subject) => `${API}.CONSUMER.CREATE.${name}.*.${subject}`),
    `${API}.CONSUMER.MSG.NEXT.${name}.*`,
    `${API}.CONSUMER.DELETE.${name}.*`,
  ];
}

/** A get from a stream's leader names its key in the body, so no permission can limit it to the filters. */
function reading(stream: StreamName, ...filters: string[]): string[] {
  return [
    ...calls(["INFO", "MSG.GET"], stream),
    ...keys(stream, ...filters).map((subject) => `${API}.DIRECT.GET.${stream[0]}.${subject}`),
    ...following(stream, ...filters),
  ];
}

function owning(stream: StreamName): string[] {
  return [...reading(stream, ">"), ...keys(stream, ">"), ...calls(["CREATE", "MSG.DELETE", "PURGE"], stream)];
}

/** What every process with a heartbeat needs. */
const MEMBER = [
  ...calls(["INFO"], ...PLATFORM),
  ...reading(CONTROL, ">"),
  ...keys(CONTROL, "member.*"),
  ...calls(["MSG.DELETE"], CONTROL),
];

function user(name: string, publish: string[], subscribe: string[] = []): NatsUser {
  return { name, publish: distinct(publish), subscribe: [`_INBOX.${name}.>`, ...distinct(subscribe)] };
}

const READER = [...PLATFORM, HISTORY, BASELINE, ANY_RECORDS].flatMap((stream) => reading(stream, ">"));

export const PLATFORM_USERS = {
  bridge: user(
    "bridge",
    [
      ...MEMBER,
      ...calls(["CREATE"], ...PLATFORM),
      ...owning(STATE),
      ...keys(EVENTS, "object.>", "list.>"),
      ...calls(["MSG.GET"], EVENTS),
      ...keys(CONTROL, "roster.bridge"),
    ],
    keys(CONTROL, "roster.bridge"),
  ),
  audit: user(
    "audit",
    [
      ...MEMBER,
      ...reading(EVENTS, ">"),
      ...reading(STATE, ">"),
      ...reading(HISTORY, ">"),
      ...keys(HISTORY, ">"),
      ...calls(["CREATE", "UPDATE"], HISTORY),
      ...owning(BASELINE),
      ...keys(CONTROL, "roster.audit"),
    ],
    keys(CONTROL, "roster.audit"),
  ),
  /** For people: `status` and the audit commands. */
  reader: user("reader", READER),
  /** For `trigger`, `pause` and `resume`. No pod uses it. */
  "on-call": user("on-call", [...READER, ...keys(ANY_RECORDS, "*.orders"), ...keys(ANY_WORK, "*.*.*")]),
  /** For `redact`, which erases records and has caches rebuilt. No pod uses it. */
  redactor: user("redactor", [
    ...READER,
    ...reading(ANY_DEAD_LETTERS, ">"),
    ...calls(["MSG.DELETE", "DELETE"], ANY_RECORDS),
    `${API}.STREAM.NAMES`,
    ...keys(EVENTS, "amend.>", "redaction"),
    ...keys(BASELINE, "object.>"),
    ...keys(ANY_DEAD_LETTERS, ">"),
  ]),
  /** For programs that use `watchbill/connect`. */
  informers: user("informers", [
    ...calls(["INFO"], ...PLATFORM),
    ...reading(STATE, ">"),
    ...keys(CONTROL, "registry._informers.*"),
  ]),
} satisfies Record<string, NatsUser>;

/** `watches` holds the ids of the watches that it reads; undefined means that they are known only at run time. */
export function serviceUser(
  service: string,
  role: "dispatcher" | "webhook",
  { watches, hasSinks }: { watches: string[] | undefined; hasSinks: boolean },
): NatsUser {
  const cached = watches?.map((id) => `${id}.>`) ?? [">"];
  const common = [...MEMBER, ...(cached.length > 0 ? reading(STATE, ...cached) : [])];
  if (role === "webhook") {
    return user(`webhook.${service}`, [
      ...common,
      ...keys(CONTROL, `registry.${service}.admission.*`, `webhook.${service}.*`),
      ...keys(EVENTS, "verdict.>", "gap"),
    ]);
  }
  const [work, records] = streamsOf(service);
  const rosters = keys(CONTROL, `roster.*.${service}`);
  return user(
    `dispatcher.${service}`,
    [
      ...common,
      ...rosters,
      ...keys(CONTROL, `registry.${service}.*`),
      ...following(EVENTS, ...cached.map((filter) => `object.${filter}`)),
      ...(hasSinks ? calls(["MSG.GET"], EVENTS) : []),
      ...owning([`WATCHBILL_DEAD_${service}`, `watchbill.dead.${service}.`]),
      ...keys(EVENTS, `run.${service}.>`, "wrote.>", "gap"),
      ...owning(work),
      ...owning(records),
      `${API}.CONSUMER.NAMES.${work[0]}`,
      // The longer form has a domain and an account first.
      `$JS.ACK.${work[0]}.>`,
      `$JS.ACK.*.*.${work[0]}.>`,
    ],
    [...rosters, ...keys(records, ">")],
  );
}

/** For the Job that clears away what a service kept in NATS. */
export function sweeperUser(service: string): NatsUser {
  return user(`sweeper.${service}`, [
    ...calls(["INFO"], ...PLATFORM),
    ...reading(CONTROL, ">"),
    ...calls(["MSG.DELETE"], CONTROL),
    ...keys(CONTROL, `registry.${service}.>`),
    ...calls(["DELETE"], ...streamsOf(service)),
  ]);
}

export function streamsOf(service: string): [work: StreamName, records: StreamName] {
  return [
    [`WATCHBILL_WORK_${service}`, `watchbill.work.${service}.`],
    [`KV_watchbill-${service}`, `$KV.watchbill-${service}.`],
  ];
}

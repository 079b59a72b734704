import { AMENDED, GAP_KEY, REDACTION_KEY, type Erased } from "../events/records.ts";
import { noticeEntry, type GapEntry, type RedactionEntry } from "../history/entries.ts";
import { latestOf, type HistoryLog } from "../history/log.ts";
import { LogRecord } from "../history/record.ts";
import { PROGRESS_KEY, removedEarly, type Progress } from "./baseline.ts";
import { chainPartsOf, nextLink } from "./chain.ts";

const MOST_PROBLEMS = 1000;

export interface Problem {
  type: "removed" | "altered" | "anchor" | "unfinished-redaction";
  /** The sequences concerned. */
  from: number;
  to: number;
  message: string;
}

export interface Verification {
  intact: boolean;
  records: number;
  /** The oldest record's sequence and time. */
  first: number;
  since: string;
  /** `<sequence>:<chain value>` of the newest record. Kept elsewhere, it lets a later check prove all up to here. */
  anchor?: string;
  problems: Problem[];
  /** Gaps and redactions that the log itself records. */
  notices: (GapEntry | RedactionEntry)[];
  /** What this check cannot show. */
  limits: string[];
}

export interface Anchor {
  sequence: number;
  link: string;
}

/** Checks every record against the chain, in one pass and in flat memory. */
export async function verify(
  log: HistoryLog,
  { anchor, onProgress }: { anchor?: Anchor; onProgress?: (sequence: number) => void },
  signal: AbortSignal,
): Promise<Verification> {
  const { history, baseline } = log.streams;
  const problems: Problem[] = [];
  const notices: Verification["notices"] = [];
  function report(type: Problem["type"], from: number, to: number, what: string): void {
    const subject = from === to ? `record ${from}` : `records ${from} to ${to}`;
    if (problems.length < MOST_PROBLEMS) problems.push({ type, from, to, message: `${subject}: ${what}` });
  }

  const erased = new Map<number, Erased & { key: string; standIn: number }>();
  for await (const { key, sequence, event } of log.amendments()) {
    for (const one of event.data.erased) erased.set(one.sequence, { ...one, key, standIn: sequence });
  }
  const early = removedEarly(log.info, await latestOf<Progress>(baseline, PROGRESS_KEY));
  if (early && !erased.has(early.to)) report("removed", early.from, early.to, "removed before retention was due");

  let position = log.first - 1;
  /** Undefined where the record before is gone, so that the next can only be taken on trust. */
  let link: string | undefined = log.trimmed ? undefined : "";
  let anchored: string | undefined;
  function check(key: string, record: Omit<Erased, "storedAtMs">): void {
    if (link !== undefined && record.link !== nextLink(link, history.prefix + key, record)) {
      report("altered", record.sequence, record.sequence, `does not match the chain (${key})`);
    }
    ({ link, sequence: position } = record);
    if (position === anchor?.sequence) anchored = link;
  }

  /** Accounts for the sequences, up to this one, that were not delivered. */
  async function checkMissing(to: number): Promise<void> {
    // Retention goes on during the check.
    const expired = Math.min((await history.info()).state.first_seq - 1, to);
    if (expired > position) [position, link] = [expired, undefined];
    while (position < to) {
      const from = position + 1;
      const standIn = erased.get(from);
      if (standIn) {
        check(standIn.key, standIn);
        continue;
      }
      while (position < to && !erased.has(position + 1)) position++;
      link = undefined;
      report("removed", from, position, "removed, or damaged on disk");
    }
  }

  let records = 0;
  for await (const batch of history.range(">", log.last, signal, { after: position })) {
    for (const delivery of batch) {
      const { sequence, data } = delivery;
      if (sequence > position + 1) await checkMissing(sequence - 1);
      const key = history.keyOf(delivery);
      const known = problems.length;
      check(key, { sequence, ...chainPartsOf(delivery, data) });
      if (erased.has(sequence)) report("unfinished-redaction", sequence, sequence, "not erased yet; redact it again");
      if ((key === GAP_KEY || key === REDACTION_KEY) && problems.length === known) {
        const record = LogRecord.delivered(history, delivery);
        if (record.type !== AMENDED) notices.push(noticeEntry(record));
      }
      records++;
    }
    onProgress?.(position);
  }
  if (position < log.last) await checkMissing(log.last);

  if (anchor && anchored !== anchor.link) {
    const why = anchor.sequence < log.first ? "has expired, so the anchor proves nothing" : "is not the anchored one";
    report("anchor", anchor.sequence, anchor.sequence, anchored || anchor.sequence < log.first ? why : "is gone");
  }
  const replaced = [...erased.values()]
    .filter(
      ({ sequence, standIn }) =>
        anchor && sequence >= log.first && sequence <= anchor.sequence && standIn > anchor.sequence,
    )
    .map(({ sequence }) => sequence)
    .sort((a, b) => a - b);
  const limits = [
    anchor
      ? `The chain has no key: whoever can write to NATS could have rewritten all that follows record ${anchor.sequence}.`
      : "The chain has no key: whoever can write to NATS could have rebuilt the whole log, or put back an older copy. Only an anchor that you keep elsewhere shows that.",
    ...(replaced.length > 0
      ? [
          `The anchor does not cover what stands in for records redacted since, which could be anything: ${replaced.join(", ")}.`,
        ]
      : []),
    "It shows that records are as they were stored, not that they are true or that every change was recorded.",
    ...(log.trimmed
      ? [`Records before ${log.first} are gone. That one is taken on trust, as are older objects' baselines.`]
      : []),
  ];
  const head = link && records > 0 ? `${position}:${link}` : undefined;
  return {
    intact: problems.length === 0,
    records,
    first: log.first,
    since: log.since,
    anchor: head,
    problems,
    notices,
    limits,
  };
}

import { structuredPatch } from "diff";
import { formatKey } from "../../shared/index.ts";
import type { FieldChange } from "../history/differences.ts";
import { count, type Entry, type VersionEntry, type Writer } from "../history/entries.ts";
import { LAST_APPLIED } from "../history/manifest.ts";
import { escaped, printable, styled } from "./terminal.ts";

const LONGEST_VALUE = 160;
/** Beyond this, two values are easier to compare one above the other. */
const LONGEST_PAIR = 72;
const MOST_LINES = 24;
const MOST_EDITS = 1000;
const INDENT = "    ";
const VERB_COLOURS = { created: "green", listed: "cyan", updated: "yellow", deleted: "red" } as const;
const SIGN_COLOURS: Record<string, "green" | "red" | "yellow"> = { "+": "green", "-": "red", "~": "yellow" };
/** Annotations that only repeat the rest of the change: kubectl's copy of it, and the hash that `ctx.apply` keeps. */
const ECHOES = new RegExp(`^metadata\\.annotations\\["(${LAST_APPLIED}"|[^"/]+\\.watchbill\\.dev/)`);

/** An owner that comes or goes is told by its name and kind. */
const OWNER_DETAILS = /^metadata\.ownerReferences\[name=.*\]\.(apiVersion|name|uid|blockOwnerDeletion|controller)$/;

/** An entry as lines of text. `named` says whether the reader needs telling which object it is about. */
export function entryText(entry: Entry, named: boolean): string {
  if (entry.type === "gap" || entry.type === "redaction") {
    return `${styled("dim", printable(entry.time))}  ${styled("magenta", `${entry.type}: ${printable(entry.message)}`)}\n`;
  }
  const lines = [`${styled("dim", printable(entry.time))}  ${headline(entry, named)}`, ...fieldLines(entry)];
  return `${lines.join(`\n${INDENT}`)}\n`;
}

/** Such as `ConfigMap shop/settings updated by alice (kubectl-edit)`. */
export function headline(entry: VersionEntry, named: boolean): string {
  const { type, kind, key, writer, origin, partial, redacted } = entry;
  const subject = named ? `${styled("bold", printable(`${kind} ${formatKey(key)}`))} ` : "";
  const [verb, by] = type === "listed" ? ["first seen", ""] : [type, ` ${writerText(writer)}`];
  const notes = [
    type !== "listed" && origin !== "watch" && "found by a relist",
    partial && "metadata only",
    redacted && "redacted",
  ];
  const noted = notes.filter(Boolean).join(", ");
  return `${subject}${styled(VERB_COLOURS[type], verb)}${printable(by)}${noted && styled("dim", ` [${noted}]`)}`;
}

function writerText({ managers, user, function: fn }: Writer): string {
  const tools = fn ? `watchbill/${fn}` : managers.join(", ");
  if (user) return tools ? `by ${user} (${tools})` : `by ${user}`;
  return tools ? `by ${tools}` : "by an unknown writer";
}

export function fieldLines(
  { changes, type, partial }: Pick<VersionEntry, "changes" | "type" | "partial">,
  most = MOST_LINES,
): string[] {
  const telling = changes.filter(
    (change) => !ECHOES.test(change.path) && (("from" in change && "to" in change) || !OWNER_DETAILS.test(change.path)),
  );
  const lines = (telling.length > 0 || type !== "updated" ? telling : changes).flatMap(changeLines);
  if (lines.length === 0 && type === "updated") {
    return [
      styled(
        "dim",
        partial ? "(the change is in data that is not recorded)" : "(only managedFields or secret fields changed)",
      ),
    ];
  }
  if (lines.length <= most + 1) return lines;
  return [...lines.slice(0, most), styled("dim", `… ${count(lines.length - most, "more line")}; -o json has all`)];
}

export function changeLines(change: FieldChange): string[] {
  const { from, to } = change;
  const path = clipped(printable(change.path));
  const sign = !("from" in change) ? "+" : !("to" in change) ? "-" : "~";
  const signed = (mark: string, text: string, indent = ""): string => {
    const colour = SIGN_COLOURS[mark];
    return indent + (colour ? styled(colour, `${mark} ${text}`) : styled("dim", `${mark} ${text}`));
  };
  const [before = "", after = ""] = [from, to];
  if (typeof before === "string" && typeof after === "string" && /\n./.test(before + "\0" + after)) {
    const options = { context: 1, maxEditLength: MOST_EDITS };
    const hunks = structuredPatch("", "", before, after, undefined, undefined, options)?.hunks;
    const lines = hunks?.flatMap((hunk, index) => [...(index > 0 ? [" …"] : []), ...hunk.lines]);
    const shown = lines?.filter((line) => !line.startsWith("\\")) ?? [" (too much has changed to compare)"];
    return [
      signed(sign, `${path}:`),
      ...shown.map((line) => signed(line.charAt(0), clipped(escaped(line.slice(1))), INDENT)),
    ];
  }
  if (sign !== "~") return [signed(sign, `${path}: ${clipped(valueText(sign === "+" ? to : from))}`)];
  const [one, other] = [valueText(from), valueText(to)];
  if (one.length + other.length <= LONGEST_PAIR) return [signed(sign, `${path}: ${one} → ${other}`)];
  // Long values are shown from just before where they differ.
  let same = 0;
  while (same < one.length && one[same] === other[same]) same++;
  const part = (text: string): string => clipped(same > LONGEST_VALUE / 2 ? `…${text.slice(same - 20)}` : text);
  return [signed(sign, `${path}:`), signed("-", part(one), INDENT), signed("+", part(other), INDENT)];
}

function valueText(value: unknown): string {
  return escaped(JSON.stringify(value));
}

function clipped(text: string): string {
  return text.length > LONGEST_VALUE ? `${text.slice(0, LONGEST_VALUE)}…` : text;
}

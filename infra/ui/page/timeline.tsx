import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Entry, FieldChange, VersionEntry } from "../../history/index.ts";
import { Badge, Time, toneOf } from "./parts.tsx";
import { hrefOf, type Route } from "./routes.ts";
import { byInterest, counted, sentence, writerOf } from "./wording.ts";

const FIELDS_AT_FIRST = 4;
const CHARACTERS_AT_FIRST = 160;

interface Props {
  /** Newest first. */
  entries: Entry[];
  chosen: VersionEntry;
  route: Route & { page: "object" };
}

export function Timeline({ entries, chosen, route }: Props): VNode {
  return (
    <ol class="timeline">
      {entries.map((entry) =>
        "objectId" in entry ? (
          <Version
            key={entry.id}
            version={entry}
            isChosen={entry === chosen}
            href={hrefOf({ ...route, version: entry.id })}
          />
        ) : (
          <li key={entry.time + entry.message} class="gap">
            <Badge tone="warn">{entry.type}</Badge> {sentence(entry.message)}. <Time at={entry.time} />
          </li>
        ),
      )}
    </ol>
  );
}

function Version({ version, isChosen, href }: { version: VersionEntry; isChosen: boolean; href: string }): VNode {
  const [isWhole, setWhole] = useState(false);
  const { type, time, changes, partial, redacted } = version;
  const { telling, derived } = byInterest(changes);
  const shown = isWhole ? [...telling, ...derived] : telling.slice(0, FIELDS_AT_FIRST);
  const isLong = shown.some(({ from, to }) => [from, to].some((value) => textOf(value).length > CHARACTERS_AT_FIRST));
  const hidden = changes.length - shown.length;
  const writer = writerOf(version);
  const choose = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    // Back should leave the object, not step through its versions.
    event.preventDefault();
    location.replace(href);
  };
  return (
    <li class={`version card ${toneOf(type)}`}>
      <a data-row="choice" href={href} aria-current={isChosen} onClick={choose}>
        <Badge>{type}</Badge>
        <span class="clipped">
          {writer && [<span class="muted">by </span>, <span class="name">{writer}</span>]}
          {partial && <span class="muted"> · metadata only</span>}
          {redacted && <span class="muted"> · a value was erased</span>}
        </span>
        <Time at={time} />
      </a>
      {type === "updated" && changes.length === 0 && !partial && (
        <p class="difference muted">Only field ownership or secret values changed.</p>
      )}
      {shown.length > 0 && (
        <dl class="difference">
          {shown.map((change) => (
            <Field change={change} isWhole={isWhole} />
          ))}
        </dl>
      )}
      {(isWhole || hidden > 0 || isLong) && (
        <button class="more" aria-expanded={isWhole} onClick={() => setWhole(!isWhole)}>
          {isWhole ? "Show less" : hidden > 0 ? `Show ${counted(hidden, "more field")}` : "Show whole values"}
        </button>
      )}
    </li>
  );
}

function Field({ change: { path, from, to }, isWhole }: { change: FieldChange; isWhole: boolean }): VNode {
  // Quotes would only be clutter, unless they are what tells the two values apart.
  const isMixed = from !== undefined && to !== undefined && typeof from !== typeof to;
  const [before = "", after = ""] = [from, to].map((value) => (isMixed ? JSON.stringify(value) : textOf(value)));
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const start = same > CHARACTERS_AT_FIRST / 2 ? same - CHARACTERS_AT_FIRST / 4 : 0;
  const end = start + CHARACTERS_AT_FIRST;
  const clip = (text: string): string =>
    isWhole || Math.max(before.length, after.length) <= CHARACTERS_AT_FIRST
      ? text
      : `${start > 0 ? "…" : ""}${text.slice(start, end)}${text.length > end ? "…" : ""}`;
  return (
    <div>
      <dt>{path}</dt>
      <dd>
        {from !== undefined && <del>{clip(before)}</del>}
        {to !== undefined && <ins>{clip(after)}</ins>}
      </dd>
    </div>
  );
}

function textOf(value: unknown): string {
  return typeof value === "string" && value !== "" ? value : (JSON.stringify(value) ?? "");
}

import type { ComponentChildren, VNode } from "preact";
import { formatKey, type Key } from "../../../shared/kinds/object.ts";
import type { Bucket } from "../activity.ts";
import type { Asked } from "./answers.ts";
import { clock, relative, sentence } from "./wording.ts";

export type Tone = "good" | "bad" | "warn" | "info" | "plain";

const TONES: Record<string, Tone> = {
  created: "good",
  updated: "info",
  deleted: "bad",
  done: "good",
  conflict: "warn",
  error: "bad",
  terminal: "bad",
  timeout: "bad",
  watching: "good",
  syncing: "info",
  failing: "bad",
  stopped: "bad",
};

export function toneOf(word: string): Tone {
  return TONES[word] ?? "plain";
}

export function Badge({ children, tone = toneOf(children) }: { children: string; tone?: Tone }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Time({ at, ago }: { at: string; ago?: boolean }): VNode {
  return (
    <time dateTime={at} title={at}>
      {ago ? relative(at) : clock(at)}
    </time>
  );
}

export function ObjectName({ kind, of }: { kind: string; of: Key }): VNode {
  return (
    <>
      <span class="muted">{kind}</span> <span class="name">{formatKey(of)}</span>
    </>
  );
}

export function Card({ title, note, children }: { title: string; note?: string; children: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {note && <span class="muted">{note}</span>}
      </header>
      {children}
    </section>
  );
}

/** A heading that starts with `#` is over numbers. */
export function Table({ headings, children }: { headings: string[]; children: ComponentChildren }): VNode {
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th scope="col" class={heading.startsWith("#") ? "number" : undefined}>
                {heading.replace(/^#/, "")}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Amount({ of, tone }: { of: number | undefined; tone?: Tone }): VNode {
  return <td class={`number ${of ? (tone ?? "") : "muted"}`}>{of === undefined ? "–" : of.toLocaleString()}</td>;
}

/** Stands in for an answer that is not there. */
export function Pending({ asked: { error } }: { asked: Asked<unknown> }): VNode {
  return (
    <p class={error ? "empty" : "empty loading"} role="status">
      {error ? `${sentence(error)}.` : "Loading…"}
    </p>
  );
}

export function Bars({ buckets, label }: { buckets: Bucket[]; label: string }): VNode {
  const most = Math.max(1, ...buckets.map(({ calls }) => calls));
  const bar = (at: number, amount: number, look: string): VNode => {
    const height = amount > 0 ? Math.max(10, (100 * amount) / most) : 4;
    return <rect class={look} x={at + 0.15} width={0.7} y={100 - height} height={height} />;
  };
  return (
    <svg class="bars" viewBox={`0 0 ${buckets.length} 100`} preserveAspectRatio="none" role="img" aria-label={label}>
      {buckets.map(({ calls }, at) => bar(at, calls, calls > 0 ? "calls" : "idle"))}
      {buckets.map(({ failed }, at) => failed > 0 && bar(at, failed, "failed"))}
    </svg>
  );
}

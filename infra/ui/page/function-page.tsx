import type { VNode } from "preact";
import { formatKey } from "../../../shared/kinds/object.ts";
import type { RecentRun } from "../activity.ts";
import type { Overview } from "./answers.ts";
import { functionsOf } from "./functions.ts";
import { Amount, Badge, Bars, Card, Table, Time } from "./parts.tsx";
import { Pauses } from "./pauses.tsx";
import { hrefOf, useTitle } from "./routes.ts";
import { Troubles } from "./troubles.tsx";
import { counted, duration } from "./wording.ts";

export function FunctionPage({
  overview,
  service,
  name,
}: {
  overview: Overview;
  service: string;
  name: string;
}): VNode {
  useTitle(`${service}/${name}`);
  const view = functionsOf(overview).find((each) => each.service === service && each.function === name);
  if (!view) return <p class="empty">There is no such function.</p>;
  const { admits, buckets, calls, failed, queue, replicas, runs } = view;
  const figures = [
    [admits ? "Verdicts/min" : "Runs/min", calls],
    [admits ? "Denied or failed/min" : "Errors/min", failed],
    ["Queued", queue?.queued],
    ["Timers", queue?.timers],
    ["Failing keys", queue?.failing.length],
    ["Replicas", replicas],
  ] as const;
  const peak = Math.max(...buckets.map((bucket) => bucket.calls));
  return (
    <>
      <header class="heading">
        <p class="muted">
          {admits ? "Admission function" : "Reconciler"} of {service}
        </p>
        <h1>{name}</h1>
        {queue?.schedule && (
          <p class="muted">
            Runs at <code>{queue.schedule.text}</code>
            {queue.schedule.nextTick && [", next tick ", <Time at={queue.schedule.nextTick} ago />]}
          </p>
        )}
      </header>
      <Card title="Last 5 minutes" note={`at most ${counted(peak, "call")} in ${duration(overview.bucketMs)}`}>
        <dl class="figures">
          {figures.map(
            ([label, amount]) =>
              amount !== undefined && (
                <div>
                  <dt>{label}</dt>
                  <dd>{amount.toLocaleString()}</dd>
                </div>
              ),
          )}
        </dl>
        <div class="tall">
          <Bars buckets={buckets} label={`Calls of ${name} in the last 5 minutes`} />
        </div>
      </Card>
      <Pauses functions={[view]} />
      <Troubles functions={[view]} />
      {!admits && <Runs runs={runs} />}
    </>
  );
}

function Runs({ runs }: { runs: RecentRun[] }): VNode {
  return (
    <Card title="Latest runs">
      {runs.length === 0 ? (
        <p class="empty">It has not run lately.</p>
      ) : (
        <Table headings={["Began", "Key", "Woken by", "#Writes", "#Took", "Outcome"]}>
          {runs.map(({ id, startedAt, key, objectId, causes, writes, durationMs, outcome, error }) => (
            <tr key={id}>
              <td>
                <Time at={startedAt} />
              </td>
              <th scope="row" class="name">
                {objectId ? (
                  <a data-row href={hrefOf({ page: "object", id: objectId })}>
                    {formatKey(key)}
                  </a>
                ) : (
                  formatKey(key)
                )}
              </th>
              <td class="muted">{causes.join(", ")}</td>
              <Amount of={writes} />
              <td class="number">{duration(durationMs)}</td>
              <td class="outcome clipped" title={error}>
                <Badge>{outcome}</Badge> <span class="muted">{error}</span>
              </td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

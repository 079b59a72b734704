import type { VNode } from "preact";
import type { VersionEntry } from "../../history/index.ts";
import type { Status } from "../../status/status.ts";
import type { Overview } from "./answers.ts";
import { functionsOf, type FunctionView } from "./functions.ts";
import { Amount, Badge, Bars, Card, ObjectName, Table, Time } from "./parts.tsx";
import { Pauses } from "./pauses.tsx";
import { hrefOf, useTitle } from "./routes.ts";
import { Troubles } from "./troubles.tsx";
import { counted, fieldsOf, writerOf } from "./wording.ts";

export function OverviewPage({ overview }: { overview: Overview }): VNode {
  useTitle("Overview");
  const { status, changes } = overview;
  const functions = functionsOf(overview);
  return (
    <>
      <h1 class="unseen">Overview</h1>
      {!status.healthy && (
        <ul class="notice bad" aria-label="Problems">
          {status.problems.map((problem) => (
            <li>{problem}</li>
          ))}
        </ul>
      )}
      <Functions functions={functions} />
      <Pauses functions={functions} />
      <Troubles functions={functions} />
      <div class="columns wide-narrow">
        <Changes changes={changes} />
        <Watches status={status} />
      </div>
    </>
  );
}

function Functions({ functions }: { functions: FunctionView[] }): VNode {
  const headings = ["Function", "Last 5 minutes", "#Runs/min", "#Errors/min", "#Queued", "#Timers", "#Failing"];
  return (
    <Card title="Functions">
      {functions.length === 0 ? (
        <p class="empty">No function has run here yet.</p>
      ) : (
        <Table headings={[...headings, "#Replicas"]}>
          {functions.map(({ service, function: name, admits, buckets, calls, failed, queue, replicas }) => (
            <tr key={`${service}/${name}`}>
              <th scope="row">
                <a data-row href={hrefOf({ page: "function", service, name })}>
                  <span class="muted">{service}/</span>
                  <span class="name">{name}</span>
                </a>{" "}
                {admits && <Badge>admission</Badge>}
                {queue?.schedule && <Badge>scheduled</Badge>}{" "}
                {queue?.pauses.some(({ key }) => !key) && <Badge tone="warn">paused</Badge>}
              </th>
              <td class="chart">
                <Bars buckets={buckets} label={`Runs of ${name} in the last 5 minutes`} />
              </td>
              <Amount of={calls} />
              <Amount of={failed} tone="bad" />
              <Amount of={queue?.queued} />
              <Amount of={queue?.timers} />
              <Amount of={queue?.failing.length} tone="bad" />
              <td class={replicas > 0 ? "number" : "number bad"}>{replicas}</td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

function Changes({ changes }: { changes: VersionEntry[] }): VNode {
  return (
    <Card title="Latest changes">
      {changes.length === 0 && <p class="empty">Nothing has changed yet.</p>}
      <ul class="rows changes">
        {changes.map((change) => (
          <li key={change.id}>
            <a data-row href={hrefOf({ page: "object", id: change.objectId, version: change.id })}>
              <Time at={change.time} />
              <Badge>{change.type}</Badge>
              <span class="clipped">
                <ObjectName kind={change.kind} of={change.key} /> <code class="muted">{fieldsOf(change)}</code>
              </span>
              <span class="muted clipped">{writerOf(change)}</span>
            </a>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Watches({ status: { watches, audit, services } }: { status: Status }): VNode {
  const lag = Math.max(audit.lag, ...services.map((service) => service.lag));
  return (
    <Card title="Watches" note={lag > 0 ? `${counted(lag, "event")} to handle` : "up to date"}>
      <ul class="rows watches">
        {watches.map(({ kind, projection, state, problem }) => {
          const [, name, group] = /^([^./]*)[./](.*)$/.exec(kind) ?? [];
          return (
            <li key={kind + projection} title={problem}>
              <span class="clipped">
                {name} <span class="muted">{projection === "metadata" ? `${group} · metadata` : group}</span>
              </span>
              <Badge>{state}</Badge>
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

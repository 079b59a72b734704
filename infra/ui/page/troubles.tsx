import type { VNode } from "preact";
import { Badge, Card, Time } from "./parts.tsx";
import type { FunctionView } from "./functions.ts";
import { hrefOf } from "./routes.ts";
import { counted, duration, managerName } from "./wording.ts";

const MOST_SHOWN = 20;

/** Fights and failing keys. Nothing at all if there are none. */
export function Troubles({ functions }: { functions: FunctionView[] }): VNode | null {
  const items = functions.flatMap((view) => [...fightsOf(view), ...failuresOf(view)]);
  if (items.length === 0) return null;
  const note = items.length > MOST_SHOWN ? `the first ${MOST_SHOWN} of ${items.length.toLocaleString()}` : undefined;
  return (
    <Card title="Needs attention" note={note}>
      <ul class="troubles">{items.slice(0, MOST_SHOWN)}</ul>
    </Card>
  );
}

function fightsOf({ service, function: fn, queue }: FunctionView): VNode[] {
  return (queue?.fights ?? []).map(({ key, objectId, kind, name, fields, rivals, rounds, pauseMs }) => (
    <li key={`${service} ${fn} ${key} ${objectId}`}>
      <Badge tone="warn">fight</Badge>
      <div>
        <a data-row href={hrefOf({ page: "object", id: objectId })}>
          <span class="muted">{kind.split(/[./]/)[0]}</span> <span class="name">{name}</span>
        </a>
        <p>
          {service}/{fn} and {rivals.map(managerName).join(", ") || "another writer"} keep undoing each other
          {fields.length > 0 && [" in ", <code>{fields.join(", ")}</code>]}
        </p>
      </div>
      <span class="muted">
        {counted(rounds, "round")} · slowed by {duration(pauseMs)}
      </span>
    </li>
  ));
}

function failuresOf({ service, function: fn, queue, failingObjects }: FunctionView): VNode[] {
  return (queue?.failing ?? []).map(({ key, failures, error, nextRetry, setAside, paused }) => {
    const id = failingObjects[`${service}/${fn}/${key}`];
    const href = hrefOf(id ? { page: "object", id } : { page: "function", service, name: fn });
    return (
      <li key={`${service} ${fn} ${key}`}>
        <Badge tone="bad">{setAside ? "set aside" : "failing"}</Badge>
        <div>
          <a data-row href={href}>
            <span class="muted">
              {service}/{fn}
            </span>{" "}
            <span class="name">{key}</span>
          </a>
          <p>{error}</p>
        </div>
        <span class="muted">
          {counted(failures, "failure")} ·{" "}
          {nextRetry ? ["retry ", <Time at={nextRetry} ago />] : paused ? "paused" : "waits for a change"}
        </span>
      </li>
    );
  });
}

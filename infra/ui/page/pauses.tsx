import type { VNode } from "preact";
import type { FunctionView } from "./functions.ts";
import { Amount, Card, Table, Time } from "./parts.tsx";

/** Nothing at all if nothing is paused. */
export function Pauses({ functions }: { functions: FunctionView[] }): VNode | null {
  const rows = functions.flatMap(({ service, function: fn, queue }) =>
    (queue?.pauses ?? []).map(({ key, since, waiting }) => (
      <tr key={`${service} ${fn} ${key}`}>
        <th scope="row">
          <span class="muted">{service}/</span>
          <span class="name">{fn}</span>
        </th>
        <td class={key ? "name" : "muted"}>{key ?? "all keys"}</td>
        <td>
          <Time at={since} />
        </td>
        <Amount of={waiting} />
      </tr>
    )),
  );
  if (rows.length === 0) return null;
  return (
    <Card title="Paused">
      <Table headings={["Function", "Key", "Since", "#Waiting"]}>{rows}</Table>
    </Card>
  );
}

import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatKey } from "../../../shared/kinds/object.ts";
import type { KeyStanding, VersionEntry } from "../../history/index.ts";
import { useAnswer } from "./answers.ts";
import { Graph } from "./graph.tsx";
import { Badge, Pending, Time } from "./parts.tsx";
import { hrefOf, useTitle, type Route } from "./routes.ts";
import { useShortcuts } from "./shortcuts.ts";
import { Timeline } from "./timeline.tsx";
import { counted } from "./wording.ts";

const EVERY_MS = 2000;
/** The run that made a change reaches the log after the change does, as late as its timeout. */
const UNSETTLED_MS = 60_000;
const INCOMPLETE = {
  "metadata-only": "Only the metadata of this kind is recorded.",
  "too-large": "This version was too large to record, so only its metadata is here.",
  redacted: "Secret values are not recorded.",
};

export function ObjectPage({ route }: { route: Route & { page: "object" } }): VNode {
  const { id, until } = route;
  const asked = useAnswer("timeline", { id, ...(until && { until }) }, { everyMs: EVERY_MS });
  const entries = asked.data?.entries.toReversed() ?? [];
  const versions = entries.filter((entry) => "objectId" in entry);
  const [latest] = versions;
  const chosen = versions.find((version) => version.id === route.version) ?? latest;
  useTitle(latest ? `${latest.kind} ${formatKey(latest.key)}` : "Object");
  if (!asked.data) return <Pending asked={asked} />;
  if (!latest || !chosen) return <p class="empty">The audit log has no version of this object from that time.</p>;

  const oldest = versions.at(-1);
  return (
    <>
      <header class="heading">
        <p class="muted">
          {latest.kind} · {latest.apiVersion}
        </p>
        <h1>
          {formatKey(latest.key)} {latest.type === "deleted" && !until && <Badge>deleted</Badge>}
        </h1>
      </header>
      {asked.data.keys.map((standing) => standing.failures > 0 && <Failure standing={standing} />)}
      <div class="columns">
        <section aria-label="Timeline">
          {until && (
            <a class="pager" href={hrefOf({ page: "object", id })}>
              Go to the newest versions
            </a>
          )}
          <Timeline entries={entries} chosen={chosen} route={route} />
          {asked.data.more && oldest && (
            <a class="pager" href={hrefOf({ page: "object", id, until: oldest.time })}>
              Earlier versions
            </a>
          )}
        </section>
        <Details version={chosen} />
      </div>
    </>
  );
}

function Failure({ standing }: { standing: KeyStanding }): VNode {
  const { service, function: name, failures, errors, nextRun, paused } = standing;
  return (
    <div class="notice bad">
      <strong>
        <a href={hrefOf({ page: "function", service, name })}>
          {service}/{name}
        </a>{" "}
        has failed {counted(failures, "time")} in a row, and{" "}
        {nextRun ? ["tries again ", <Time at={nextRun} ago />] : paused ? "is paused" : "waits for a change"}.
      </strong>
      <p>{errors[0]?.error}</p>
    </div>
  );
}

function Details({ version }: { version: VersionEntry }): VNode {
  const [view, setView] = useState<"Why" | "YAML">("Why");
  useShortcuts({ w: () => setView("Why"), y: () => setView("YAML") });
  return (
    <section class="card details" aria-label="The chosen version">
      <header>
        <div class="switch">
          {(["Why", "YAML"] as const).map((name) => (
            <button aria-pressed={view === name} onClick={() => setView(name)}>
              {name}
            </button>
          ))}
        </div>
        <span class="muted">
          version {version.resourceVersion} · <Time at={version.time} />
        </span>
      </header>
      <div class="scrolls" tabIndex={0}>
        {view === "Why" ? <Why version={version} /> : <Yaml version={version} />}
      </div>
    </section>
  );
}

function Why({ version: { id, objectId, time } }: { version: VersionEntry }): VNode {
  const everyMs = Date.now() - Date.parse(time) < UNSETTLED_MS ? EVERY_MS : undefined;
  const asked = useAnswer("why", { id: objectId, at: time, change: id }, { everyMs });
  if (!asked.data) return <Pending asked={asked} />;
  return (
    <>
      <Graph graph={asked.data} />
      {asked.data.edges.length === 0 && (
        <p class="remark">No recorded run made this change, so the chain begins here.</p>
      )}
    </>
  );
}

function Yaml({ version: { objectId, uid, resourceVersion, time } }: { version: VersionEntry }): VNode {
  const asked = useAnswer("version", { id: objectId, uid, version: resourceVersion, at: time });
  if (!asked.data) return <Pending asked={asked} />;
  const { yaml, incomplete } = asked.data;
  return (
    <>
      {incomplete && <p class="notice warn">{INCOMPLETE[incomplete]}</p>}
      <pre>{yaml}</pre>
    </>
  );
}

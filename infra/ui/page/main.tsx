import { render, type VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { takeToken, useAnswer, type Asked, type Overview } from "./answers.ts";
import { FunctionPage } from "./function-page.tsx";
import { ObjectPage } from "./object-page.tsx";
import { OverviewPage } from "./overview.tsx";
import { Badge, Pending } from "./parts.tsx";
import { useRoute, type Route } from "./routes.ts";
import { Search } from "./search.tsx";
import { stepThroughRows, useShortcuts } from "./shortcuts.ts";
import { sentence } from "./wording.ts";

const EVERY_MS = 1200;
const THEME = "watchbill-theme";
const KEYS = [
  ["/", "search"],
  ["j k", "next, previous"],
  ["w y", "why, YAML"],
  ["o", "overview"],
  ["t", "light or dark"],
] as const;

function App(): VNode {
  const route = useRoute();
  const asked = useAnswer("overview", {}, { everyMs: EVERY_MS });
  const main = useRef<HTMLElement>(null);
  const place = route.page === "object" ? `${route.id} ${route.until}` : JSON.stringify(route);
  useLayoutEffect(() => {
    // As after loading a page, the keyboard starts again from its top.
    main.current?.focus();
    scrollTo(0, 0);
  }, [place]);
  useShortcuts({
    j: () => stepThroughRows(1),
    k: () => stepThroughRows(-1),
    o: () => (location.hash = "#/"),
    t: switchTheme,
  });

  if (asked.locked) {
    return (
      <main class="locked">
        <img src="icon.svg" alt="" />
        <h1>This page needs its token</h1>
        <p class="muted">
          Open the link that <code>watchbill ui</code> or <code>watchbill dev</code> printed. Each start makes a new
          one.
        </p>
      </main>
    );
  }
  return (
    <>
      <header class="top">
        <a class="brand" href="#/">
          <img src="icon.svg" alt="" /> Watchbill
        </a>
        <Search />
        <a class="health" href="#/">
          <Health asked={asked} />
        </a>
        <button class="theme" aria-label="Switch between light and dark" onClick={switchTheme} />
      </header>
      <main ref={main} tabIndex={-1}>
        {asked.data && asked.error && (
          <p class="notice warn" role="alert">
            {sentence(asked.error)}, so what you see may be out of date.
          </p>
        )}
        <Page key={place} route={route} asked={asked} />
      </main>
      <footer class="muted">
        {KEYS.map(([keys, action]) => (
          <span>
            {keys.split(" ").map((key) => (
              <kbd>{key}</kbd>
            ))}
            {action}
          </span>
        ))}
      </footer>
    </>
  );
}

function Page({ route, asked }: { route: Route; asked: Asked<Overview> }): VNode {
  if (route.page === "object") return <ObjectPage route={route} />;
  if (!asked.data) return <Pending asked={asked} />;
  if (route.page === "overview") return <OverviewPage overview={asked.data} />;
  return <FunctionPage overview={asked.data} service={route.service} name={route.name} />;
}

function Health({ asked: { data, error } }: { asked: Asked<Overview> }): VNode {
  if (error) return <Badge tone="warn">No data</Badge>;
  if (!data) return <Badge>Checking</Badge>;
  return data.status.healthy ? <Badge tone="good">Healthy</Badge> : <Badge tone="bad">Not healthy</Badge>;
}

/** The system's choice holds unless the other has been asked for. */
function switchTheme(): void {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem(THEME, localStorage.getItem(THEME) === other ? "" : other);
  applyTheme();
}

function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "";
}

takeToken();
applyTheme();
render(<App />, document.body);

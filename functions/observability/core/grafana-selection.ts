import { isDeepStrictEqual } from "node:util";
import { compareVersions, validateStrict } from "compare-versions";
import {
  changed,
  formatKey,
  isApiError,
  labelsChanged,
  metadataOf,
  Namespace,
  reconciler,
  watch,
  type Key,
  type KubeObject,
  type StatusOf,
} from "watchbill";
import { namespaceOf } from "../children.ts";
import { settings } from "../settings.ts";
import { Grafana, GrafanaDashboard, isServing, type Plugin } from "./grafana/kinds.ts";
import { dashboardFilter } from "./grafana/scope.ts";

const everything = (): Key[] => [{ name: "dashboards" }];
const Namespaces = metadataOf(Namespace);

/**
 * Matches dashboards with Grafanas, across namespaces, and tells each side in its status. That is what wakes their
 * own functions, which therefore need neither a list nor a timer to find each other.
 */
export default reconciler({
  settings,
  watches: [
    watch(Grafana, { map: everything }),
    watch(GrafanaDashboard, {
      map: everything,
      when: changed(({ metadata, spec, status }) => [
        metadata.labels,
        spec.plugins,
        status?.grafanas,
        status?.placements,
      ]),
    }),
    watch(Namespaces, { map: everything, when: (change) => change.type === "updated" && labelsChanged(change) }),
  ],
  writes: [Grafana, GrafanaDashboard],

  async reconcile(_, ctx) {
    const grafanas = (await ctx.list(Grafana)).filter(({ metadata }) => !metadata.deletionTimestamp).sort(byKey);
    const dashboards = (await ctx.list(GrafanaDashboard)).toSorted(byKey);
    const namespaceLabels = new Map<string, Record<string, string> | undefined>();
    if (grafanas.some(({ spec }) => spec.dashboardNamespaceSelector)) {
      for (const name of new Set(dashboards.map(namespaceOf))) {
        const namespace = (await ctx.get(Namespaces, name)) ?? (await ctx.get(Namespaces, name, { live: true }));
        namespaceLabels.set(name, namespace?.metadata.labels);
      }
    }
    const selections = grafanas.map((grafana) => {
      const selects = filterOf(grafana, namespaceLabels);
      return { grafana, selected: new Set(dashboards.filter(selects)) };
    });

    const writes = [
      ...selections.map(({ grafana, selected }) => {
        const status = { ...pluginsOf([...selected]), dashboards: placedIn(grafana, dashboards) };
        return isNews(grafana, status) && (() => ctx.patchStatus(Grafana, grafana, status));
      }),
      ...dashboards.map((dashboard) => {
        const chosenBy = selections.filter(({ selected }) => selected.has(dashboard));
        const status = { grafanas: chosenBy.map(({ grafana }) => fullKey(grafana)) };
        return isNews(dashboard, status) && (() => ctx.patchStatus(GrafanaDashboard, dashboard, status));
      }),
    ];
    // One object that has moved on, or is refused, does not hold up the others.
    const errors: Error[] = [];
    for (const write of writes) if (write) await write().catch((error: Error) => errors.push(error));
    const failure = errors.find((error) => !isApiError(error, 409)) ?? errors[0];
    if (failure) throw failure;
  },
});

function filterOf(
  grafana: Grafana,
  namespaceLabels: Map<string, Record<string, string> | undefined>,
): (dashboard: GrafanaDashboard) => boolean {
  const hasAlready = ({ status }: GrafanaDashboard): boolean =>
    !!status?.grafanas?.some((key) => formatKey(key) === formatKey(grafana.metadata));
  // It may only have lost its status, and leaving a Grafana deletes a dashboard's history.
  if (!isServing(grafana)) return hasAlready;
  try {
    const matches = dashboardFilter(grafana.spec);
    return (dashboard) => matches(dashboard.metadata.labels, namespaceLabels.get(namespaceOf(dashboard)));
  } catch {
    // The Grafana reports its mistake. Until that is put right, it keeps the dashboards that it has.
    return hasAlready;
  }
}

/** The highest version of each. Names and versions end up in a list that a script splits, and in URLs. */
function pluginsOf(dashboards: GrafanaDashboard[]): Pick<StatusOf<Grafana>, "installedPlugins" | "failedPlugins"> {
  const [highest, failed] = [new Map<string, Plugin>(), new Map<string, Plugin>()];
  for (const plugin of dashboards.flatMap(({ spec }) => spec.plugins ?? [])) {
    const { name, version } = plugin;
    if (!/^\w[\w.-]*$/.test(name) || !validateStrict(version)) failed.set(`${name}:${version}`, plugin);
    else if (compareVersions(version, highest.get(name)?.version ?? version) >= 0) highest.set(name, plugin);
  }
  const sorted = (plugins: Map<string, Plugin>): Plugin[] =>
    [...plugins].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, plugin]) => plugin);
  return { installedPlugins: sorted(highest), failedPlugins: sorted(failed) };
}

function placedIn(grafana: Grafana, dashboards: GrafanaDashboard[]): StatusOf<Grafana>["dashboards"] {
  return dashboards.flatMap((dashboard) =>
    (dashboard.status?.placements ?? [])
      .filter((placement) => placement.hash && formatKey(placement.grafana) === formatKey(grafana.metadata))
      .map(({ uid, hash, folderId, folderName }) => ({ ...fullKey(dashboard), uid, hash, folderId, folderName })),
  );
}

/** These kinds have secret fields, so `patchStatus` would read each object live to find that nothing has changed. */
function isNews({ status }: { status?: object }, lists: Record<string, unknown[] | undefined>): boolean {
  const stored = (status ?? {}) as typeof lists;
  return Object.entries(lists).some(([field, list]) => !isDeepStrictEqual(stored[field] ?? [], list));
}

function fullKey(object: KubeObject): Required<Key> {
  return { namespace: namespaceOf(object), name: object.metadata.name };
}

function byKey(a: KubeObject, b: KubeObject): number {
  return formatKey(a.metadata) < formatKey(b.metadata) ? -1 : 1;
}

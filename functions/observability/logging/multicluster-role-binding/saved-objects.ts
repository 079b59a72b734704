const PATTERN = "opni-logs";
const INDEX_REFERENCE = "kibanaSavedObjectMeta.searchSourceJSON.index";
const ANOMALOUS = "anomaly_level:Anomaly";

/** An import takes an object without its format's version for one of the oldest format, and converts it. */
const FORMATS = { "index-pattern": "7.6.0", search: "7.9.3", visualization: "7.10.0", dashboard: "7.9.3" };

function typed(type: keyof typeof FORMATS): object {
  return { type, migrationVersion: { [type]: FORMATS[type] } };
}

function overLogs(type: keyof typeof FORMATS, id: string, query: string, attributes: object): object {
  const source = { query: { query, language: "kuery" }, filter: [], indexRefName: INDEX_REFERENCE };
  return {
    ...typed(type),
    id,
    attributes: { ...attributes, kibanaSavedObjectMeta: { searchSourceJSON: JSON.stringify(source) } },
    references: [{ name: INDEX_REFERENCE, type: "index-pattern", id: PATTERN }],
  };
}

const byComponent = {
  title: "Anomalies by component",
  type: "pie",
  params: { type: "pie", isDonut: true, addLegend: true, addTooltip: true, legendPosition: "right" },
  aggs: [
    { id: "1", enabled: true, type: "count", schema: "metric", params: {} },
    {
      id: "2",
      enabled: true,
      type: "terms",
      schema: "segment",
      params: { field: "kubernetes_component", size: 10, order: "desc", orderBy: "1" },
    },
  ],
};

const panels = [
  { type: "visualization", id: "opni-anomalies-by-component" },
  { type: "search", id: "opni-anomalous-logs" },
];

/** What OpenSearch Dashboards starts with. */
export const SAVED_OBJECTS: object[] = [
  { ...typed("index-pattern"), id: PATTERN, attributes: { title: "logs*", timeFieldName: "time" }, references: [] },
  overLogs("search", "opni-events", "log_type:event", { title: "Kubernetes events", columns: ["cluster_id", "log"] }),
  overLogs("search", "opni-anomalous-logs", ANOMALOUS, {
    title: "Anomalous logs",
    columns: ["cluster_id", "kubernetes_component", "log"],
  }),
  overLogs("visualization", "opni-anomalies-by-component", ANOMALOUS, {
    title: byComponent.title,
    visState: JSON.stringify(byComponent),
    uiStateJSON: "{}",
  }),
  {
    ...typed("dashboard"),
    id: "opni-anomalies",
    attributes: {
      title: "Opni anomalies",
      optionsJSON: JSON.stringify({ useMargins: true }),
      panelsJSON: JSON.stringify(
        panels.map((_, at) => ({
          version: FORMATS.dashboard,
          panelIndex: `${at}`,
          panelRefName: `panel_${at}`,
          gridData: { i: `${at}`, x: 0, y: 15 * at, w: 48, h: 15 },
          embeddableConfig: {},
        })),
      ),
      kibanaSavedObjectMeta: {
        searchSourceJSON: JSON.stringify({ query: { query: "", language: "kuery" }, filter: [] }),
      },
    },
    references: panels.map((panel, at) => ({ name: `panel_${at}`, ...panel })),
  },
];

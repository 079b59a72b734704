import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { boundedFetch, HttpError, UrlRefusedError, type Context, type RunReport, type StatusOf } from "watchbill";
import { allowedOnly } from "../../outside.ts";
import type { GrafanaDashboard } from "../grafana/kinds.ts";
import type { Settings } from "./settings.ts";

const MOST_BYTES = 4 * 1024 * 1024;
/** As base64, this leaves room in an object for the rest of it. */
const MOST_CACHED_BYTES = 512 * 1024;
/** Each count is a write, so a download that fails for ever must stop counting. */
const MOST_COUNTED = 5;
const MILLISECONDS = { ns: 1e-6, us: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

export async function unzipped(base64: string): Promise<string> {
  const bytes = Buffer.from(base64, "base64");
  const text = await promisify(gunzip)(bytes, { maxOutputLength: MOST_BYTES }).catch(() => {
    throw new Error(`expected gzip of at most ${MOST_BYTES} bytes`);
  });
  return text.toString();
}

/** The dashboard behind `url` or `grafanaCom`, from the cache in its status while that is fresh. */
export async function download<Model>(
  ctx: Context<Settings>,
  { spec, status }: GrafanaDashboard,
  report: RunReport<StatusOf<GrafanaDashboard>>,
  { keepFor, parse }: { keepFor: string | undefined; parse: (text: string) => Model },
): Promise<Model> {
  const { url, grafanaCom } = spec;
  const revisions = `${ctx.settings.grafanaCom.replace(/\/$/, "")}/api/dashboards/${grafanaCom?.id}/revisions`;
  const exactUrl = url || (grafanaCom?.revision ? `${revisions}/${grafanaCom.revision}/download` : undefined);
  const isSameSource = exactUrl ? status?.contentUrl === exactUrl : status?.contentUrl?.startsWith(`${revisions}/`);
  const cached = isSameSource ? status?.contentCache : undefined;
  const lifetime = millisecondsOf(keepFor);
  const isFresh = lifetime <= 0 || Date.now() < Date.parse(status?.contentTimestamp ?? "") + lifetime;
  if (cached && isFresh) return parse(await unzipped(cached));

  try {
    const contentUrl = exactUrl ?? `${revisions}/${await latestRevision(ctx, revisions)}/download`;
    const text = await fetchText(ctx, contentUrl);
    // An error page must not be kept, perhaps for ever.
    const model = parse(text);
    const zipped = await promisify(gzip)(text);
    if (zipped.length > MOST_CACHED_BYTES) throw new Error(`it is larger than ${MOST_CACHED_BYTES} bytes as gzip`);
    report.set({ contentUrl, contentCache: zipped.toString("base64"), contentTimestamp: new Date().toISOString() });
    return model;
  } catch (thrown) {
    const hint = thrown instanceof UrlRefusedError ? " (see the setting allowedHosts)" : "";
    const error = (thrown as Error).message + hint;
    const code = thrown instanceof HttpError ? thrown.status : 0;
    // A refusal is no attempt, and counting it would be a write at every check.
    const retries = status?.error && !hint ? Math.min(status.error.retries + 1, MOST_COUNTED) : 0;
    report.set({ error: { code, error, retries } });
    if (!cached) throw new Error(error, { cause: thrown });
    report.failed(`the cached dashboard is out of date: ${error}`);
    return parse(await unzipped(cached));
  }
}

async function latestRevision(ctx: Context<Settings>, url: string): Promise<number> {
  const { items = [] } = JSON.parse(await fetchText(ctx, url)) as { items?: { revision: number }[] };
  const latest = items.reduce((highest, { revision }) => Math.max(highest, revision), 0);
  if (latest > 0) return latest;
  throw new Error("the dashboard has no revisions");
}

async function fetchText(ctx: Context<Settings>, url: string): Promise<string> {
  const { status, body } = await boundedFetch(url, { ...allowedOnly(ctx), maxBytes: MOST_BYTES, redirects: 3 });
  if (status !== 200) throw new HttpError(status, "", new URL(url).host);
  return body.toString();
}

/** A Go duration, whose form the CRD has checked. */
function millisecondsOf(duration = ""): number {
  const parts = [...duration.matchAll(/([\d.]+)(ns|us|ms|s|m|h)/g)];
  const total = parts.reduce((sum, [, count, unit]) => sum + Number(count) * MILLISECONDS[unit as "s"], 0);
  return duration.startsWith("-") ? -total : total;
}

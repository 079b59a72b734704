import {
  applySecret,
  formatKey,
  nativeOwnership,
  Secret,
  Service,
  StatefulSet,
  type Context,
  type RunReport,
} from "watchbill";
import { Unsupported } from "../fluentd/directives.ts";
import { applyEnvironment, applyMetrics, suffixed, workloadApplier, type Deployed } from "./agent.ts";
import { check, checkHash, checkName, removeChecks, type Candidate } from "./config-check.ts";
import { APP_CONFIG, baseFiles, fluentdScrape } from "./fluentd-files.ts";
import { services, statefulSet } from "./fluentd-workload.ts";
import type { Fluentd, Logging } from "./kind.ts";
import { applyRights, RIGHTS } from "./rights.ts";
import { compileRouting, reportRouting } from "./routing.ts";

type Report = RunReport<NonNullable<Logging["status"]>>;

/** Compiles, checks and rolls out. True if the configuration has come to use a Secret that is not watched yet. */
export async function applyFluentd(ctx: Context, report: Report, agent: Deployed<Fluentd>): Promise<boolean> {
  const { logging, spec, metadata } = agent;
  const { flowConfigOverride, flowConfigCheckDisabled, globalFilters = [] } = logging.spec;
  const compiled = await compileRouting(ctx, agent);
  const { secrets, files, own } = compiled;
  report.set({ secrets: secrets.length > 0 ? secrets : undefined });
  for (const problem of own) {
    if (problem instanceof Unsupported) report.unsupported(problem.path);
    report.failed(problem.message);
  }

  const isEnhanced = globalFilters.some((filter) => "enhanceK8s" in filter);
  await applyRights(ctx, agent, { local: RIGHTS.fluentd, cluster: isEnhanced ? RIGHTS.enhanceK8s : undefined });
  const environment = await applyEnvironment(ctx, agent);
  const baseHash = await applySecret(ctx, metadata, baseFiles(spec, `${APP_CONFIG}*`));

  const config = flowConfigOverride || compiled.config;
  const candidate = config === undefined ? undefined : { config, files };
  const hash = candidate ? checkHash(agent, candidate, environment, baseHash) : "";
  let isApproved = !!candidate;
  if (candidate && !flowConfigCheckDisabled) {
    const result = await check(ctx, agent, hash, candidate, environment);
    const passed = Object.entries(logging.status?.configCheckResults ?? {}).filter(([, was]) => was && !result);
    report.set({ configCheckResults: { ...Object.fromEntries(passed), [hash]: result } as Record<string, boolean> });
    if (result === undefined) report.waiting(`waiting for Pod ${checkName(agent, hash)} to check the configuration`);
    if (result === false)
      report.failed(`Fluentd refuses the configuration: see the log of Pod ${checkName(agent, hash)}`);
    isApproved = !!result;
  } else await stopChecking(ctx, report, logging);

  const isLive = candidate && isApproved ? await rollOut(ctx, agent, candidate, hash) : await keepLive(ctx, agent);
  if (isLive) {
    for (const desired of services(agent)) await ctx.apply(Service, desired);
    const scrape = fluentdScrape(spec);
    if (scrape) await applyMetrics(ctx, report, agent, scrape);
    // A reload does not read <system> again.
    const desired = statefulSet(agent, environment.env, [baseHash, environment.hash]);
    await report.attempt(() => workloadApplier(logging)(ctx, StatefulSet, desired));
  }
  await reportRouting(
    ctx,
    logging,
    compiled,
    !isApproved ? undefined : flowConfigOverride ? new Set() : compiled.active,
  );
  const watched = new Set(logging.status?.secrets?.map(formatKey));
  return secrets.some((key) => !watched.has(formatKey(key)));
}

export async function stopChecking(ctx: Context, report: Report, { metadata }: Logging): Promise<void> {
  await removeChecks(ctx, metadata.uid);
  report.set({ configCheckResults: undefined });
}

async function rollOut(ctx: Context, agent: Deployed, { config, files }: Candidate, hash: string): Promise<true> {
  await ctx.apply(Secret, { metadata: suffixed(agent, "output"), data: files });
  // Fluentd's include skips a name with a dot first. It makes the reloader notice a change to the mounted files.
  await ctx.apply(Secret, { metadata: suffixed(agent, "app"), stringData: { "fluentd.conf": config, ".hash": hash } });
  return true;
}

/** Applies the configuration in use as it is, so that it is not pruned. False if there is none. */
async function keepLive(ctx: Context, agent: Deployed): Promise<boolean> {
  const kept = ["app", "output"].map(async (suffix) => {
    const metadata = suffixed(agent, suffix);
    const stored = await ctx.get(Secret, { name: metadata.name, namespace: metadata.namespace }, { live: true });
    if (!stored || !nativeOwnership.isController(agent.logging, stored)) return false;
    return !!(await ctx.apply(Secret, { metadata, data: stored.data ?? {} }, { over: stored }));
  });
  const { name, namespace } = agent.metadata;
  // Fluentd runs on what it has loaded, even if those Secrets have been deleted.
  return (await Promise.all(kept)).some(Boolean) || !!(await ctx.get(StatefulSet, { name, namespace }));
}

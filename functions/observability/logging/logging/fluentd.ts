import {
  applySecret,
  formatKey,
  Secret,
  Service,
  StatefulSet,
  WaitingError,
  type Context,
  type RunReport,
} from "watchbill";
import { Unsupported } from "../fluentd/directives.ts";
import { applyEnvironment, applyMetrics, suffixed, workloadApplier, type Deployed } from "./agent.ts";
import { check, checkHash, checkName, removeChecks, removeOtherCheckSecrets, type Candidate } from "./config-check.ts";
import { APP_CONFIG, baseFiles, fluentdScrape } from "./fluentd-files.ts";
import { services, statefulSet } from "./fluentd-workload.ts";
import type { Fluentd, Logging } from "./kind.ts";
import { applyRights, RIGHTS } from "./rights.ts";
import { compileRouting, reportRouting } from "./routing.ts";

type Report = RunReport<NonNullable<Logging["status"]>>;

/** Compiles, checks and rolls out. True if the configuration has come to use a Secret that is not watched yet. */
export async function applyFluentd(ctx: Context, report: Report, agent: Deployed<Fluentd>): Promise<boolean> {
  const { logging, metadata } = agent;
  const { flowConfigOverride, globalFilters = [] } = logging.spec;
  const compiled = await compileRouting(ctx, agent);
  const { secrets, digest, files, own } = compiled;
  report.set({ routing: digest, secrets: secrets.length > 0 ? secrets : undefined });
  for (const problem of own) {
    if (problem instanceof Unsupported) report.unsupported(problem.path);
    report.failed(problem.message);
  }

  const isEnhanced = globalFilters.some((filter) => "enhanceK8s" in filter);
  await applyRights(ctx, agent, { local: RIGHTS.fluentd, cluster: isEnhanced ? RIGHTS.enhanceK8s : undefined });

  const config = flowConfigOverride || compiled.config;
  const candidate = config === undefined ? undefined : { config, files };
  const hash = candidate ? await checkHash(ctx, agent, candidate) : "";
  const isApproved = !!candidate && (await approve(ctx, report, agent, candidate, hash));
  if (isApproved) await rollOut(ctx, report, agent, candidate, hash);
  if (isApproved || (await ctx.get(StatefulSet, { name: metadata.name, namespace: metadata.namespace }))) {
    for (const desired of services(agent)) await ctx.apply(Service, desired);
  }
  const live = flowConfigOverride ? new Set<never>() : compiled.active;
  await reportRouting(ctx, logging, compiled, isApproved ? live : undefined);
  if (!isApproved) {
    await removeOtherCheckSecrets(ctx, agent, hash);
    // A run that ends so prunes nothing, and the Fluentd in use keeps its files, account and rights.
    await report.attempt(() => Promise.reject(new WaitingError("nothing is rolled out until a check has passed")));
  }
  const watched = new Set(logging.status?.secrets?.map(formatKey));
  return secrets.some((key) => !watched.has(formatKey(key)));
}

export async function stopChecking(ctx: Context, report: Report, { metadata }: Logging): Promise<void> {
  await removeChecks(ctx, metadata.uid);
  report.set({ configCheckResults: undefined });
}

async function approve(
  ctx: Context,
  report: Report,
  agent: Deployed<Fluentd>,
  candidate: Candidate,
  hash: string,
): Promise<boolean> {
  const { logging } = agent;
  if (logging.spec.flowConfigCheckDisabled) {
    await stopChecking(ctx, report, logging);
    return true;
  }
  const result = await check(ctx, agent, hash, candidate);
  const passed = Object.entries(logging.status?.configCheckResults ?? {}).filter(([, was]) => was && !result);
  report.set({ configCheckResults: { ...Object.fromEntries(passed), [hash]: result } as Record<string, boolean> });
  const pod = checkName(agent, hash);
  if (result === undefined) report.waiting(`Pod ${pod} is checking the configuration`);
  if (result === false) report.failed(`Fluentd refuses the configuration: see the log of Pod ${pod}`);
  return !!result;
}

/** Applies all that the check has tried: the files, the variables and the pods. */
async function rollOut(
  ctx: Context,
  report: Report,
  agent: Deployed<Fluentd>,
  { config, files }: Candidate,
  hash: string,
): Promise<void> {
  const { logging, spec, metadata } = agent;
  const environment = await applyEnvironment(ctx, agent);
  const baseHash = await applySecret(ctx, metadata, baseFiles(spec, `${APP_CONFIG}*`));
  await ctx.apply(Secret, { metadata: suffixed(agent, "output"), data: files });
  // Fluentd's include skips a name with a dot first. It makes the reloader notice a change to the mounted files.
  await ctx.apply(Secret, { metadata: suffixed(agent, "app"), stringData: { "fluentd.conf": config, ".hash": hash } });
  const scrape = fluentdScrape(spec);
  if (scrape) await applyMetrics(ctx, report, agent, scrape);
  // A reload does not read <system> again.
  const desired = statefulSet(agent, environment.env, [baseHash, environment.hash]);
  await report.attempt(() => workloadApplier(logging)(ctx, StatefulSet, desired));
}

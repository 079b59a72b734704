import pLimit from "p-limit";
import { byAge, formatKey, Secret, type Context, type Key } from "watchbill";
import { compile, type Compiled } from "../fluentd/compiler.ts";
import { Unsupported } from "../fluentd/directives.ts";
import { ClusterFlow, ClusterOutput, Flow, Output, ROUTING_KINDS } from "../fluentd/kinds.ts";
import type { Deployed } from "./agent.ts";
import { sourceOf } from "./fluentd-files.ts";
import { Logging, routingDigest, takes, type Fluentd } from "./kind.ts";

const CALLS_AT_ONCE = 8;
const MOST_PROBLEMS = 20;
const LONGEST_PROBLEM = 300;

interface CompiledRouting extends Compiled {
  /** Those that the flows and outputs use. */
  secrets: Key[];
  digest: string;
}

export async function compileRouting(ctx: Context, agent: Deployed<Fluentd>): Promise<CompiledRouting> {
  const { logging, spec } = agent;
  // Live, since the cache holds no plugin's fields.
  const [flows, outputs] = await Promise.all([
    Promise.all([Flow, ClusterFlow].map((kind) => ctx.list(kind, { live: true }))),
    Promise.all([Output, ClusterOutput].map((kind) => ctx.list(kind, { live: true }))),
  ]);
  const input = {
    ...logging.spec,
    name: logging.metadata.name,
    workers: spec.workers || 1,
    source: sourceOf(spec),
    flows: flows.flat().filter((flow) => takes(logging, flow)),
    outputs: outputs.flat().filter((output) => takes(logging, output)),
  };

  // A first pass finds out which Secrets to read.
  const used = new Map<string, Key>();
  compile(input, (secret) => (used.set(formatKey(secret), secret), ""));
  const secrets = [...used].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, key]) => key);
  const read = await pLimit(CALLS_AT_ONCE).map(secrets, async (key) => {
    const { data = {} } = (await ctx.get(Secret, key, { live: true })) ?? {};
    return [formatKey(key), new Map(Object.entries(data))] as const;
  });
  const data = new Map(read);
  const digest = routingDigest(logging, [...input.flows, ...input.outputs], await ctx.list(Logging));
  return { ...compile(input, (secret, key) => data.get(formatKey(secret))?.get(key)), secrets, digest };
}

/** `live` is undefined while the compiled configuration is not the one in use: then nothing becomes active or inactive. */
export async function reportRouting(
  ctx: Context,
  logging: Logging,
  { problems }: Compiled,
  live: Compiled["active"] | undefined,
): Promise<void> {
  // Where several Loggings take an object, the oldest speaks for it.
  const elders = (await ctx.list(Logging)).filter((other) => byAge(other, logging) < 0);
  const own = [...problems].filter(([object]) => !elders.some((elder) => takes(elder, object)));
  await pLimit(CALLS_AT_ONCE).map(own, async ([object, found]) => {
    const kind = ROUTING_KINDS.find(({ kind }) => kind === object.kind) ?? Flow;
    const listed = (texts: string[]): string[] | null =>
      texts.length > 0 ? texts.slice(0, MOST_PROBLEMS).map((text) => text.slice(0, LONGEST_PROBLEM)) : null;
    await ctx.patchStatus<typeof object>(kind, object, {
      active: live ? live.has(object) : !!object.status?.active,
      problems: listed(found.map(({ message }) => message)),
      problemsCount: found.length,
      unsupported: listed(found.flatMap((problem) => (problem instanceof Unsupported ? problem.path : [])).sort()),
      observedGeneration: object.metadata.generation,
    });
  });
}

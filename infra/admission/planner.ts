import {
  checkHook,
  DeclarationError,
  formatKind,
  isKind,
  KindUnavailableError,
  metadataOf,
  type Hook,
  type Plan,
} from "../../shared/index.ts";
import type { Resource } from "../kube/resources.ts";
import { messageOf, supervise } from "../loops/supervise.ts";
import { Bell, pause } from "../loops/waiting.ts";
import { Mask } from "../secrets/mask.ts";
import { describeThrown, withReads, type Admitter, type Court } from "./judge.ts";

const PLAN_EVERY_MS = 1000;

export interface ServedHook extends Hook {
  fn: Admitter;
  resource: Resource;
}

/** Keeps track of what each admission function intercepts and reads. A plan that fails leaves the last one standing. */
export class Planner {
  readonly changed = new Bell();
  readonly #plans = new Map<Admitter, Omit<Plan, "hooks"> & { hooks: ServedHook[] }>();

  constructor(private readonly court: Court) {}

  /** Undefined until the function's first plan is made. */
  hooksOf(fn: Admitter): ServedHook[] | undefined {
    return this.#plans.get(fn)?.hooks;
  }

  /** Whether every function has made its first plan. */
  get complete(): boolean {
    return this.#plans.size === this.court.service.admission.length;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { service, telemetry } = this.court;
    await Promise.all(
      service.admission.map((fn) =>
        supervise(`admission/${fn.name}`, telemetry, signal, async (working, failing) => {
          for (let last = ""; !signal.aborted; await pause(PLAN_EVERY_MS, signal)) {
            const problem = (await this.#plan(fn, signal)).join("; ");
            if (problem) failing(problem);
            else working();
            if (problem && problem !== last)
              telemetry.log.warn({ function: fn.name, error: problem }, "cannot intercept");
            last = problem;
          }
        }),
      ),
    );
  }

  /** A hook that cannot be registered is a problem, and does not disturb the others. */
  async #plan(fn: Admitter, signal: AbortSignal): Promise<string[]> {
    const { inquirer, cache } = this.court;
    const { definition, timeoutMs } = fn;
    const mask = new Mask();
    const plan: Plan = definition.plan
      ? await withReads(this.court, fn, { timeoutMs, mask, stop: signal }, definition.plan).catch((error: unknown) => {
          throw new Error(mask.text(describeThrown(error)));
        })
      : { hooks: definition.hooks };
    if (!(plan?.hooks instanceof Array)) throw new Error("a plan must return { hooks: [...] }");
    if (![...(plan.reads ?? []), ...(plan.indexes ?? []).map(({ kind }) => kind)].every(isKind)) {
      throw new Error("a plan's reads and indexes must name kinds from defineKind");
    }
    const before = this.#plans.get(fn)?.hooks;
    const problems: string[] = [];
    const hooks: ServedHook[] = [];
    for (const hook of plan.hooks) {
      try {
        checkHook(hook);
        hooks.push({ ...hook, fn, resource: await inquirer.resource(hook.kind, signal) });
      } catch (error) {
        problems.push(messageOf(error));
        if (error instanceof DeclarationError) continue;
        // A failed look at discovery is no reason to stop guarding a kind.
        const known = before?.find(({ kind }) => formatKind(kind) === formatKind(hook.kind));
        if (known) hooks.push({ ...hook, fn, resource: known.resource });
        else if (!(error instanceof KindUnavailableError)) throw error;
      }
    }
    this.#plans.set(fn, {
      hooks,
      reads: [...definition.reads, ...(plan.reads ?? [])],
      indexes: [...definition.indexes, ...(plan.indexes ?? [])],
    });
    const plans = [...this.#plans.values()];
    // The bridge must hear of secret fields, in case another service watches the kind.
    const withSecrets = plans
      .flatMap((each) => each.hooks.map(({ kind }) => kind))
      .filter((kind) => kind.projection === "whole" && kind.secret.length > 0);
    cache.want(
      [...plans.flatMap(({ reads = [] }) => reads), ...withSecrets.map(metadataOf)],
      plans.flatMap(({ indexes = [] }) => indexes),
    );
    const describe = (all?: ServedHook[]): string => JSON.stringify(all?.map((hook) => ({ ...hook, fn: undefined })));
    if (describe(before) !== describe(hooks)) this.changed.ring();
    return problems;
  }
}

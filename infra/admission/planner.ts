import {
  checkHook,
  DeclarationError,
  formatKind,
  KindUnavailableError,
  messageOf,
  type Hook,
  type Plan,
} from "../../shared/index.ts";
import type { RemoteAdmitter } from "../calls/remote-admission.ts";
import type { Resource } from "../kube/resources.ts";
import { supervise } from "../loops/supervise.ts";
import { Bell, pause } from "../loops/waiting.ts";
import type { WarmCache } from "../reading/warm-cache.ts";
import type { Admitter, Court } from "./judge.ts";
import { planOf } from "./plan.ts";

const PLAN_EVERY_MS = 1000;

export interface ServedHook extends Hook {
  fn: Admitter;
  resource: Resource;
}

/** Keeps track of what each admission function intercepts and reads. A plan that fails leaves the last one standing. */
export class Planner {
  readonly changed = new Bell();
  readonly #plans = new Map<Admitter, Required<Omit<Plan, "hooks">> & { hooks: ServedHook[] }>();

  constructor(
    private readonly court: Court<WarmCache>,
    private readonly remotes: ReadonlyMap<Admitter, RemoteAdmitter>,
  ) {}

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
    const plan = await this.#ask(fn, signal);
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
    this.#plans.set(fn, { ...plan, hooks });
    const plans = [...this.#plans.values()];
    // The bridge must hear of secret fields, in case another service watches the kind.
    const withSecrets = plans
      .flatMap((each) => each.hooks.map(({ kind }) => kind))
      .filter((kind) => kind.projection === "whole" && kind.secret.length > 0);
    cache.want(
      plans.flatMap(({ reads }) => reads),
      plans.flatMap(({ indexes }) => indexes),
      withSecrets,
    );
    const describe = (all?: ServedHook[]): string => JSON.stringify(all?.map((hook) => ({ ...hook, fn: undefined })));
    if (describe(before) !== describe(hooks)) this.changed.ring();
    return problems;
  }

  async #ask(fn: Admitter, signal: AbortSignal): Promise<Required<Plan>> {
    const remote = this.remotes.get(fn);
    if (!remote) return planOf(this.court, fn, signal);
    // Its indexes are kept where its code runs.
    const { hooks, reads, indexes } = await remote.plan(signal);
    return { hooks, reads: [...reads, ...indexes.map(({ kind }) => kind)], indexes: [] };
  }
}

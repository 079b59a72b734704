import { ApiError, type KubeObject, type MergePatch, type ObjectContext } from "watchbill";
import type { AppWrapperStatus, QueueCondition, Scheduling } from "../kinds.ts";
import { STATUS } from "../labels.ts";
import { problemOf } from "../refusals.ts";
import type { Settings } from "../settings.ts";
import { JOBS, type Source } from "../sources.ts";
import { microTime } from "../time.ts";

const LONGEST_MESSAGE = 1000;

export type Changes = MergePatch<AppWrapperStatus>;

/** A stage in a workload's life: its `queuejobstate`, and a condition. */
export type Step = [type: string, reason?: string, message?: string];

/** One workload during one run: its latest version, and the only way in which its status is written. */
export class Docket<T extends KubeObject = KubeObject> {
  constructor(
    readonly ctx: ObjectContext<T, Settings>,
    readonly source: Source<T>,
    public object: T,
  ) {}

  get status(): AppWrapperStatus {
    return this.source.statusOf(this.object);
  }

  get scheduling(): Scheduling {
    return this.source.schedulingOf(this.object);
  }

  /** One write, or none if nothing is new. It fails if someone else has changed the status since it was read. */
  async save(changes: Changes, ...steps: Step[]): Promise<void> {
    const { ctx, source, status } = this;
    const all = { ...changes, ...after(status, steps) };
    if (source.id !== JOBS.id) {
      this.object = await ctx.patchStatus(source.kind, this.object, definedIn(all) as never, {
        mergeConditions: false,
      });
      return;
    }
    const merged = { ...status, ...definedIn(all), uid: this.object.metadata.uid, conditions: undefined };
    const text = JSON.stringify(merged, (_, value: unknown) => value ?? undefined);
    await this.patch({ metadata: { annotations: { [STATUS]: text } } });
  }

  /** With its secret fields. What a write gave back has them; what came from the cache has not. */
  async whole(justWritten: boolean): Promise<T> {
    const { ctx, source, object } = this;
    const whole = justWritten ? object : await ctx.get(source.kind, object.metadata, { live: true });
    if (whole?.metadata.uid !== object.metadata.uid)
      throw new ApiError(409, "Conflict", "the workload has been deleted");
    return whole;
  }

  /** Why it can never be dispatched. */
  get problem(): string | undefined {
    return problemOf(this.source, this.object, this.ctx.settings);
  }

  async patch(patch: object): Promise<void> {
    this.object = await this.ctx.patch(this.source.kind, this.object, patch as MergePatch<T>);
  }
}

function definedIn(changes: Changes): Changes {
  return Object.fromEntries(Object.entries(changes).filter(([, value]) => value !== undefined));
}

/** Conditions are a history, with one for each type and reason. */
function after(status: AppWrapperStatus, steps: Step[]): Changes {
  const cut = (message = ""): string => message.slice(0, LONGEST_MESSAGE);
  const [queuejobstate, , message] = steps.at(-1) ?? [];
  const conditions: QueueCondition[] = [...(status.conditions ?? [])];
  const find = (type: string, reason?: string): number =>
    conditions.findIndex((each) => each.type === type && each.reason === reason);
  if (!queuejobstate) return {};
  if (queuejobstate === status.queuejobstate && cut(message) === cut(status.message)) return {};
  for (const [type, reason, text] of steps) {
    const at = find(type, reason);
    const now = microTime();
    const since = type === status.queuejobstate ? conditions[at]?.lastTransitionMicroTime : undefined;
    const times = { lastUpdateMicroTime: now, lastTransitionMicroTime: since ?? now };
    conditions[at < 0 ? conditions.length : at] = {
      type,
      status: "True",
      reason,
      message: cut(text) || undefined,
      ...times,
    };
  }
  return { queuejobstate, message: cut(message) || null, conditions };
}

import type { JsonApi, KubeObject } from "watchbill";
import { bootstrap, MigrationError, type Migration, type Series } from "./bootstrap.ts";

type Migrating = KubeObject & { status?: { observedGeneration?: number; migrations?: Record<string, Migration> } };

/** The copies that one resource has under way, or that have failed. They live in its status between runs. */
export class Migrations {
  readonly #byAlias: Map<string, Migration>;

  constructor(
    { metadata, status }: Migrating,
    private readonly report: { waiting(reason: string): void; failed(reason: string): void },
  ) {
    // A change to the spec ends the pause after a failed copy.
    const isChanged = status?.observedGeneration !== metadata.generation;
    this.#byAlias = new Map(
      Object.entries(status?.migrations ?? {}).filter(([, { failedAt }]) => !(failedAt && isChanged)),
    );
  }

  get isCopying(): boolean {
    return [...this.#byAlias.values()].some(({ failedAt }) => !failedAt);
  }

  get hasFailed(): boolean {
    return [...this.#byAlias.values()].some(({ failedAt }) => failedAt);
  }

  get status(): Record<string, Migration> | undefined {
    return this.#byAlias.size > 0 ? Object.fromEntries(this.#byAlias) : undefined;
  }

  /** Takes the series one step on, and reports a copy that is under way or has failed. */
  async advance(api: JsonApi, series: Series): Promise<void> {
    const migration = await bootstrap(api, series, this.#byAlias.get(series.alias)).catch((error: unknown) => {
      if (!(error instanceof MigrationError)) throw error;
      this.report.failed(error.message);
      return error.migration;
    });
    if (!migration) return void this.#byAlias.delete(series.alias);
    this.#byAlias.set(series.alias, migration);
    if (!migration.failedAt) this.report.waiting(`copying ${migration.sources.join(", ")} into ${series.prefix}*`);
  }
}

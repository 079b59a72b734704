import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { AdmissionFunction } from "./admission.ts";
import type { Reconciler } from "./reconciler.ts";
import type { Sink } from "./sink.ts";

export type FunctionDefinition = Reconciler | AdmissionFunction | Sink;

/** Functions that can be declared only once their settings are known. */
export interface Configured {
  type: "configured";
  settings: StandardSchemaV1;
  declare(this: void, settings: unknown): Record<string, FunctionDefinition>;
}

/**
 * Declares none, one or several functions from one entry of serverless.yml, depending on its settings. Each is named
 * `<entry>-<key>`, or just `<entry>` for the key `""`, and finds the settings in `ctx.settings`.
 *
 * @example
 * export default configured(z.object({ strict: z.boolean() }), ({ strict }) => (strict ? { "": strictCheck } : {}));
 */
export function configured<Settings>(
  settings: StandardSchemaV1<unknown, Settings>,
  declare: (settings: Settings) => Record<string, FunctionDefinition>,
): Configured {
  return { type: "configured", settings, declare };
}

import { z } from "zod";
import { compileSelector, defineKind, formatKind, messageOf } from "../../shared/index.ts";
import { DELIVERY_DEFAULTS } from "../sinks/retries.ts";
import { count, DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_SECONDS, mapping } from "./schema-parts.ts";

const SHAPES = ["watchbill", "apiserversource-resource", "apiserversource-reference"] as const;

function seconds(most: number): z.ZodNumber {
  return z.number(`a number of seconds, from 0 to ${most}`).min(0).max(most);
}

/** A check that passes unless the public API refuses the value. */
function accepted<T>(expected: string, attempt: (value: T) => unknown): (value: T, context: z.RefinementCtx) => void {
  return (value, context) => {
    try {
      attempt(value);
    } catch (error) {
      context.addIssue({ code: "custom", message: `${expected}: ${messageOf(error)}` });
    }
  };
}

// Deployments copy this file, and a password in a URL would not be sent anyway.
const url = z
  .url({ protocol: /^https?$/, error: "an http or https URL" })
  .refine((text) => !URL.canParse(text) || !(new URL(text).username || new URL(text).password), {
    error: 'a URL without a user or password; "keyFile" signs deliveries',
  });

export const deliveryEntry = mapping({
  retry: count(0).optional().meta({
    description: "Attempts after the first, before an event becomes a dead letter.",
    default: DELIVERY_DEFAULTS.retry,
  }),
  backoffPolicy: z.enum(["exponential", "linear"], "exponential or linear").optional().meta({
    description: "Whether the wait doubles, or grows by backoffDelay.",
    default: DELIVERY_DEFAULTS.backoffPolicy,
  }),
  backoffDelay: seconds(3600).optional().meta({
    description: "Seconds before the first retry.",
    default: DELIVERY_DEFAULTS.backoffDelay,
  }),
  backoffMax: seconds(3600).optional().meta({
    description: "Seconds at which the wait stops growing.",
    default: DELIVERY_DEFAULTS.backoffMax,
  }),
  retryAfterMax: seconds(300).optional().meta({
    description: "The most seconds that a Retry-After header may ask for. 0 ignores it.",
    default: DELIVERY_DEFAULTS.retryAfterMax,
  }),
  deadLetterUrl: url.optional().describe("Takes dead letters. Without it, or if it fails, they are kept in NATS."),
}).describe("How a sink's events are retried, and where they go when that fails.");

const kindEntry = mapping({
  apiVersion: z.string('text such as "v1" or "apps/v1"'),
  kind: z.string('a name such as "Pod"'),
  metadataOnly: z.boolean("true or false").optional().describe("Watch and send only the objects' metadata."),
  secret: z
    .array(z.string("a dotted path"), "a list of dotted paths")
    .optional()
    .describe("Fields that are never stored or sent, such as spec.password."),
}).superRefine(accepted("a kind", defineKind));

export const sinkEntry = mapping({
  url: url.describe("Where events are posted."),
  kinds: z
    .array(kindEntry, "a list of one or more { apiVersion, kind }")
    .min(1)
    .refine((kinds) => new Set(kinds.map((kind) => formatKind(kind))).size === kinds.length, "each kind once")
    .describe("Whose changes are sent."),
  selector: z
    .string('a label selector such as "app=shop,tier!=test"')
    .superRefine(accepted("a label selector", compileSelector))
    .optional()
    .describe("Only objects with these labels."),
  shape: z
    .enum(SHAPES, `one of ${SHAPES.join(", ")}`)
    .optional()
    .meta({
      description: "Watchbill's own events, or those of Knative's ApiServerSource in either of its modes.",
      default: SHAPES[0],
    }),
  format: z
    .enum(["binary", "structured"], "binary or structured")
    .optional()
    .describe("The CloudEvents content mode. The default is binary, or structured with keyFile."),
  keyFile: z
    .string("the path of a file")
    .min(1)
    .optional()
    .describe("A Standard Webhooks key that signs each delivery, relative to this file. The dispatcher reads it."),
  timeout: z.number("a number of seconds, above 0 and at most 3600").positive().max(3600).optional().meta({
    description: "Seconds that one attempt may take.",
    default: DEFAULT_TIMEOUT_SECONDS,
  }),
  concurrency: count(1).optional().meta({ description: "Deliveries at a time.", default: DEFAULT_CONCURRENCY }),
  delivery: deliveryEntry.optional(),
});

export type DeliveryEntry = z.infer<typeof deliveryEntry>;
export type SinkEntry = z.infer<typeof sinkEntry>;

import { z } from "zod";
import { isMapping } from "../../shared/index.ts";
import { providerSchema } from "./provider-schema.ts";
import { count, DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_SECONDS, dnsLabel, mapping, serviceName } from "./schema-parts.ts";
import { deliveryEntry, sinkEntry } from "./sink-schema.ts";

// A rule that spans keys is checked even when one of them is wrong, so that all mistakes show at once.
const isGivenMapping = ({ value }: { value: unknown }): boolean => isMapping(value);

const scale = mapping({
  min: count(0).optional().describe("The fewest replicas. 0 allows scaling to zero."),
  max: count(1).optional().describe("The most replicas."),
  concurrency: count(1).optional().meta({
    description: "Runs at a time on one replica.",
    default: DEFAULT_CONCURRENCY,
  }),
}).refine(({ min, max }) => typeof min !== "number" || typeof max !== "number" || min <= max, {
  error: "no more than max",
  path: ["min"],
  when: isGivenMapping,
});

const handler = z
  .string("the path of a TypeScript or JavaScript file, with its extension")
  .regex(/\.([cm]?[jt]s|[jt]sx)$/);

const kind = mapping({
  apiVersion: z.string('an apiVersion such as "v1" or "example.com/v1"'),
  kind: z.string('a kind such as "Widget"'),
  secret: z
    .array(z.string("a dotted path"), "a list of dotted paths")
    .optional()
    .describe("Fields to keep out of NATS."),
});
const kinds = z.array(kind, "a list of kinds, each with apiVersion and kind").optional();

/** What a handler says in its code, a `url` function says here. */
const urlDeclaration = {
  for: kind.optional().describe("With url: the kind that the function reconciles."),
  owns: kinds.describe("With url: the kinds of its children."),
  watches: kinds.describe("With url: other kinds whose changes it maps to keys."),
  reads: kinds.describe("With url: other kinds that it may ask for."),
  writes: kinds.describe("With url: kinds that it applies without owning them."),
  finalize: z.boolean("true or false").optional().describe("With url: call it before an object goes."),
  version: z.string("text, in quotes if it is a number").optional().describe("With url: change it to rerun every key."),
  signed: z.boolean("true or false").optional().meta({
    description: "With url: sign calls, and accept only signed replies.",
    default: true,
  }),
};

const functionEntry = mapping({
  handler: handler
    .optional()
    .describe("The TypeScript or JavaScript file whose default export is the function, relative to this file."),
  url: z
    .url({ protocol: /^https?$/, error: "an http or https URL" })
    .optional()
    .describe("Where a function in another language listens."),
  ...urlDeclaration,
  enqueue: z.enum(["dispatcher", "function"], "dispatcher or function").optional().meta({
    description: "Where its predicates and mappers run once it is deployed.",
    default: "dispatcher",
  }),
  timeout: z.number("a number of seconds, above 0 and at most 86400").positive().max(86_400).optional().meta({
    description: "Seconds that one run may take.",
    default: DEFAULT_TIMEOUT_SECONDS,
  }),
  scale: scale.nullish().describe("How far the function spreads."),
  settings: z.unknown().optional().describe("Given to the function as ctx.settings, once its own schema accepts them."),
  delivery: deliveryEntry.optional(),
})
  .refine(({ handler, url }) => (handler === undefined) !== (url === undefined), {
    error: 'exactly one of "handler" and "url"',
    when: isGivenMapping,
  })
  .refine((entry) => entry.url === undefined || entry.handler !== undefined || entry.for !== undefined, {
    error: '"for" beside "url", naming the kind that the function reconciles',
    when: isGivenMapping,
  })
  .refine((entry) => entry.handler === undefined || Object.keys(urlDeclaration).every((key) => !(key in entry)), {
    error: `none of ${Object.keys(urlDeclaration).join(", ")} beside "handler", whose code declares what it needs`,
    when: isGivenMapping,
  })
  .meta({ oneOf: [{ required: ["handler"] }, { required: ["url"] }] });

const commandEntry = mapping({
  handler: handler.describe("The file whose default export is the command, relative to this file."),
  description: z.string("one line for --help").describe("One line for --help."),
  arguments: z
    .string('text such as "<KIND/NAME> [MORE...]"')
    .regex(/^(<[^\s<>]+>( |$))*(\[[^\s[\]]+\]( |$))*$/)
    .optional()
    .describe("What follows the name: <required> arguments, then [optional] ones."),
});

/** serverless.yml. Each error text completes the sentence "expected …". */
export const configSchema = mapping({
  service: serviceName.describe("Names this service's queues, leases and field managers. Unique in the cluster."),
  provider: providerSchema.nullish().describe("Where and how the service is deployed."),
  namespaces: z
    .array(dnsLabel(63), "a list of one or more namespaces (leave the key out to act everywhere)")
    .min(1)
    .optional()
    .describe("Act only in these namespaces. The default is everywhere."),
  packs: z
    .record(
      z.string(),
      z.record(z.string(), z.unknown(), "a mapping of settings, or nothing").nullable(),
      "a mapping of pack names to their settings",
    )
    .nullish()
    .describe("Sets of functions that ship with Watchbill, each with its settings. None runs unless named here."),
  functions: z
    .record(dnsLabel(63), functionEntry, "a mapping of names to functions")
    .nullish()
    .describe("Your own functions, by name."),
  sinks: z
    .record(dnsLabel(63), sinkEntry, "a mapping of names to sinks")
    .nullish()
    .describe("URLs that are sent every change to some kinds, by name."),
  commands: z
    .record(dnsLabel(63), commandEntry, "a mapping of names to commands")
    .nullish()
    .describe("Subcommands of `watchbill` that read the cluster, by name."),
  crds: z
    .array(z.string("the path of a file or folder").min(1), "a list of files and folders")
    .nullish()
    .describe("Files and folders of CustomResourceDefinitions for `watchbill install`, relative to this file."),
}).meta({ title: "Watchbill serverless.yml", description: "One service: its functions, packs and CRDs." });

export type Config = z.infer<typeof configSchema>;
export type CommandEntry = z.infer<typeof commandEntry>;
export type UrlDeclaration = Pick<FunctionEntry, keyof typeof urlDeclaration>;
export type FunctionEntry = z.infer<typeof functionEntry>;

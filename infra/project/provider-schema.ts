import { z } from "zod";
import { parseApiVersion } from "../../shared/index.ts";
import { count, dnsLabel, mapping } from "./schema-parts.ts";

const PROVIDERS = ["knative", "openfaas", "kubernetes"] as const;
const IMAGE = /^[a-zA-Z0-9][\w.:/@-]*$/;

const objectName = z.string("the name of a Kubernetes object").regex(/^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/);
const image = z.string("an image such as registry.example.com/shop:1.4").regex(IMAGE);
const flag = z.boolean("true or false");
const words = (what: string): z.ZodArray<z.ZodString> => z.array(z.string("text"), `a list of ${what}`).min(1);

const quantity = z.union(
  [z.string('a quantity such as "250m" or "512Mi"').regex(/^\d+(\.\d+)?(m|[kMGT]|[KMGT]i)?$/), z.number().positive()],
  'a quantity such as "250m" or "512Mi"',
);
const amounts = mapping({ cpu: quantity.optional(), memory: quantity.optional() });
const resources = mapping({ requests: amounts.optional(), limits: amounts.optional() });

const env = z.record(
  z
    .string("a variable's name, other than PORT, KUBECONFIG, POD_IP, NATS_* and WATCHBILL_*")
    .regex(/^(?!(PORT|KUBECONFIG|POD_IP)$|NATS_|WATCHBILL_)[A-Za-z_]\w*$/),
  z.string("text (put numbers and booleans in quotes)"),
  "a mapping of names to text",
);

const permission = mapping({
  apiGroups: words('API groups ("" is the core group)'),
  resources: words("resources"),
  verbs: words("verbs"),
  resourceNames: words("names").optional(),
  namespace: dnsLabel(63).optional().describe("Grant it only here. The default is wherever the service acts."),
});

const extras = mapping({
  permissions: z.array(permission, "a list of RBAC rules").optional().describe("Rights beyond the derived ones."),
  env: env.optional(),
  secrets: z
    .array(objectName, "a list of Secrets")
    .optional()
    .describe("Secrets whose keys appear as files in /var/openfaas/secrets, with every provider."),
  resources: resources.optional(),
});

const kind = mapping({
  apiVersion: z.string('an apiVersion such as "example.com/v1"').refine(parseApiVersion),
  kind: z.string('a kind such as "Widget"').min(1),
  plural: dnsLabel(63),
  scope: z.enum(["Namespaced", "Cluster"], "Namespaced or Cluster"),
});

const OWN_SERVER = ["credentialsSecret", "passwordSecret", "caSecret", "clientCertificateSecret"];

const nats = mapping({
  image: image.optional(),
  replicas: z.literal([1, 3], "1 or 3").optional().meta({ default: 3 }),
  storage: z
    .string("a size of at least 4Gi, in Gi or Ti")
    .regex(/^(([4-9]|[1-9]\d+)Gi|[1-9]\d*Ti)$/)
    .optional()
    .meta({ description: "The size of each node's volume.", default: "10Gi" }),
  storageClass: objectName.optional(),
  syncAlways: flag.optional().describe("Flush each message to disk before acknowledging it. Far slower."),
  url: z
    .string("NATS URLs, separated by commas")
    // Unlike a pattern's, this message does not quote the value.
    .refine((text) => text.split(",").every((url) => /^(nats|tls):\/\/[^\s@]+$/.test(url)), {
      error: "NATS URLs such as tls://HOST:4222, separated by commas, with no user or password in them",
    })
    .optional()
    .describe("Your own NATS, in place of a deployed one."),
  credentialsSecret: objectName.optional().describe("With url: a Secret with the key user.creds."),
  passwordSecret: objectName.optional().describe("With url: a Secret with the keys username and password."),
  caSecret: objectName.optional().describe("With url: a Secret with the key ca.crt."),
  clientCertificateSecret: objectName.optional().describe("With url: a Secret with the keys tls.crt and tls.key."),
}).refine((given) => Object.keys(given).every((key) => key === "url" || OWN_SERVER.includes(key) === "url" in given), {
  error: 'either "url" with the Secrets for it, or the settings of a deployed NATS',
});

const openfaas = mapping({
  edition: z.enum(["community", "paid"], "community or paid").optional().meta({ default: "community" }),
  operator: flag.optional().describe("Paid editions: render Function resources, and do not call the gateway."),
  namespace: dnsLabel(63).optional().meta({ description: "Where the gateway runs.", default: "openfaas" }),
  functionNamespace: dnsLabel(63).optional().meta({ default: "openfaas-fn" }),
  maxFunctions: count(1).optional().describe("The most OpenFaaS functions to use. The Community Edition has 15."),
  timeout: count(1).optional().meta({ description: "The gateway's upstream timeout in seconds.", default: 60 }),
}).refine(({ edition, operator }) => !operator || edition === "paid", {
  error: "edition: paid, since the Community Edition has no operator",
  path: ["operator"],
});

export const providerSchema = mapping({
  name: z.enum(PROVIDERS, `one of ${PROVIDERS.join(", ")}`).describe("kubernetes means plain Deployments."),
  image: image.optional().describe("The image made from `watchbill build`. Give each build its own tag."),
  imagePullSecrets: z.array(objectName, "a list of Secrets").optional(),
  replicas: count(1)
    .max(16)
    .optional()
    .meta({ description: "Of the dispatcher, webhook, bridge and audit log.", default: 2 }),
  env: env.optional().describe("For every pod that runs Watchbill."),
  resources: mapping({
    dispatcher: resources.optional(),
    webhook: resources.optional(),
    bridge: resources.optional(),
    audit: resources.optional(),
    nats: resources.optional(),
  }).optional(),
  functions: z
    .record(dnsLabel(63), extras, "a mapping of the names of functions or packs to what they get")
    .optional()
    .describe("More for a function, or for each function of a pack."),
  kinds: z
    .array(kind, "a list of kinds")
    .optional()
    .describe("The plural and scope of kinds that are neither built in nor among the project's CRDs."),
  monitoring: mapping({
    namespace: dnsLabel(63).describe("Pods here may fetch /metrics."),
    prometheusOperator: flag.optional().describe("Also render PodMonitors and a PrometheusRule."),
  }).optional(),
  history: mapping({
    maxAge: z
      .string("a duration such as 12h or 90d")
      .regex(/^[1-9]\d*[smhd]$/)
      .optional(),
    maxBytes: z
      .string("a size such as 512Mi or 10Gi")
      .regex(/^[1-9]\d*[MGT]i$/)
      .optional(),
  })
    .optional()
    .describe("How much the audit log keeps."),
  nats: nats.optional(),
  openfaas: openfaas.optional(),
});

export type Provider = z.infer<typeof providerSchema>;
export type NatsSettings = z.infer<typeof nats>;
export type FunctionExtras = z.infer<typeof extras>;
export type Resources = z.infer<typeof resources>;

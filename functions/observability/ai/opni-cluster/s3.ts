import {
  applyOrRecreate,
  containerPorts,
  envVars,
  fromField,
  fromSecret,
  generateOnce,
  hashOf,
  randomPassword,
  readSecret,
  Service,
  service,
  StatefulSet,
  TerminalError,
  volumeClaim,
  workload,
  type Context,
  type DesiredOf,
  type EnvVar,
} from "watchbill";
import { namespaceOf } from "../../children.ts";
import { endpointOf, urlFault, type Endpoint } from "./endpoints.ts";
import type { OpniCluster, Persistence, Report, S3Auth } from "./kind.ts";

const SECRET = "opni-seaweed-config";
const SERVICE = "opni-seaweed-s3";
const DATA = "opni-seaweed-data";
const PORT = 8333;
const selector = { app: "seaweed" };

/** What a container needs in order to reach S3. All is empty if there is none. */
export interface S3Wiring {
  env: EnvVar[];
  auth: S3Auth;
  restartOn?: string;
}

/** Undefined if it failed. The internal store stays for as long as it is listed, even while an external one is used. */
export async function applyS3(ctx: Context, cluster: OpniCluster, report: Report): Promise<S3Wiring | undefined> {
  const { internal, external } = cluster.spec.s3 ?? {};
  const namespace = namespaceOf(cluster);
  const own = internal && (await report.attempt(() => applySeaweed(ctx, namespace, internal.persistence, report)));
  if (!external) return internal ? own : { env: [], auth: {} };

  return report.attempt(async () => {
    const { name, namespace: elsewhere } = external.credentials;
    if (elsewhere && elsewhere !== namespace) {
      throw new TerminalError(`the S3 Secret ${elsewhere}/${name} must be in ${namespace}, where pods can use it`);
    }
    const fault = urlFault(external.endpoint, "spec.s3.external.endpoint");
    if (fault) throw new TerminalError(fault);
    const endpoint = await endpointOf(ctx, external.endpoint, "opni-s3-endpoint");
    const data = await readSecret(ctx, name);
    if (!data) throw new TerminalError(`the S3 Secret ${name} does not exist`);
    const missing = ["accessKey", "secretKey"].filter((key) => !data[key]);
    if (missing.length > 0) throw new TerminalError(`the S3 Secret ${name} lacks ${missing.join(" and ")}`);
    return wiring(endpoint, name);
  });
}

function wiring({ value, shown, restartOn }: Endpoint, name: string): S3Wiring {
  const keys = { S3_ACCESS_KEY: fromSecret(name, "accessKey"), S3_SECRET_KEY: fromSecret(name, "secretKey") };
  return {
    env: envVars({ S3_ENDPOINT: value, ...keys }),
    auth: { s3Endpoint: shown, s3AccessKey: { name, key: "accessKey" }, s3SecretKey: { name, key: "secretKey" } },
    restartOn,
  };
}

async function applySeaweed(
  ctx: Context,
  namespace: string,
  persistence: Persistence | undefined,
  report: Report,
): Promise<S3Wiring> {
  const keys = await generateOnce(
    ctx,
    { name: SECRET, labels: selector },
    { accessKey: () => randomPassword(20), secretKey: () => randomPassword(40) },
    {
      derive({ accessKey, secretKey }) {
        const actions = ["Admin", "Read", "Write", "List", "Tagging"];
        const identities = [{ name: "admin", credentials: [{ accessKey, secretKey }], actions }];
        return { "config.json": JSON.stringify({ identities }, undefined, 2) };
      },
    },
  );
  // The keys are random and long, so their hash gives nothing away.
  const restartOn = hashOf([keys.accessKey, keys.secretKey]);
  const host = `${SERVICE}.${namespace}.svc`;
  await ctx.apply(Service, service({ name: SERVICE, selector, ports: { s3: [80, PORT] } }));
  await report.attempt(() => applyOrRecreate(ctx, StatefulSet, seaweed(host, restartOn, persistence)));
  return wiring({ value: `http://${host}`, shown: `http://${host}`, restartOn }, SECRET);
}

function seaweed(host: string, restartOn: string, persistence: Persistence = {}): DesiredOf<typeof StatefulSet> {
  const container = {
    name: "seaweed",
    image: "chrislusf/seaweedfs",
    args: [
      "server",
      "-ip.bind=0.0.0.0",
      "-dir=/var/lib/seaweed/data",
      "-s3",
      "-s3.config=/etc/seaweed/config.json",
      "-s3.allowEmptyFolder=true",
      `-s3.domainName=${host}`,
      `-s3.port=${PORT}`,
      "-volume.max=0",
      "-master.volumeSizeLimitMB=512",
      "-master.defaultReplication=000",
    ],
    ports: containerPorts({ s3: PORT }),
    env: envVars({
      POD_IP: fromField("status.podIP"),
      POD_NAME: fromField("metadata.name"),
      NAMESPACE: fromField("metadata.namespace"),
    }),
    resources: { requests: { cpu: "500m", memory: "512Mi" }, limits: { cpu: "1", memory: "1Gi" } },
    mounts: [
      { name: DATA, mountPath: "/var/lib/seaweed/data", emptyDir: persistence.enabled ? undefined : {} },
      { name: SECRET, mountPath: "/etc/seaweed", readOnly: true, secret: { secretName: SECRET } },
    ],
  };
  const claims = persistence.enabled ? [volumeClaim(DATA, persistence.request ?? "10Gi", persistence)] : undefined;
  return workload(
    { name: "opni-seaweed", selector, restartOn, pod: { containers: [container] } },
    { serviceName: SERVICE, volumeClaimTemplates: claims },
  );
}

import { envVars, hashOf, unredacted, WaitingError, type Context } from "watchbill";
import { NULOG, NULOG_IS_TAKEN, parametersMount, parametersText } from "../pretrained-model/hyperparameters.ts";
import { MODEL_LABEL, PretrainedModel } from "../pretrained-model/kind.ts";
import type { ServicePlan } from "./deployment.ts";
import { throughSecret, urlFault } from "./endpoints.ts";
import type { OpniCluster, Report } from "./kind.ts";

const modelVolume = { name: "model-volume", mountPath: "/model/", emptyDir: {} };
/** Without `--fail` an error page would pass for the model, and without `--globoff` brackets would be patterns. */
const CURL = ["--fail", "--globoff", "--silent", "--location", "--remote-name", "--output-dir", "/model/"];

export function modelNames({ spec }: OpniCluster): string[] {
  return [...new Set(spec.services?.inference?.pretrainedModels?.map(({ name }) => name))];
}

export function modelDeployment(model: string): string {
  return `opni-inference-${model}`;
}

/** Undefined, and reported, if the model cannot run. */
export async function modelPlan(ctx: Context, name: string, report: Report): Promise<ServicePlan | undefined> {
  if (name === NULOG) return void report.failed(NULOG_IS_TAKEN);
  const cached = await ctx.get(PretrainedModel, name);
  if (!cached) return void report.waiting(`waiting for PretrainedModel ${name}`);
  const model = await unredacted(ctx, PretrainedModel, cached);
  const { http } = model.spec.source;
  const fault = http && urlFault(http.url, `the source of PretrainedModel ${name}`);
  if (fault) return void report.failed(fault);
  const deploymentName = modelDeployment(name);
  const source = await sourceOf(ctx, model, `${deploymentName}-source`);
  if (!source) return void report.failed(`PretrainedModel ${name} has no source`);
  // A pod that started before the ConfigMap had caught up would keep the old parameters.
  if (model.status?.observedGeneration !== model.metadata.generation || model.status?.state !== "Ready") {
    throw new WaitingError(`waiting for the parameters of PretrainedModel ${name}`);
  }
  return {
    ...source,
    key: "inference",
    name: deploymentName,
    selector: { [MODEL_LABEL]: name },
    usesS3: true,
    replicas: model.spec.replicas,
    podAnnotations: { "opni.io/hyperparameters": hashOf(parametersText(model.spec.hyperparameters)) },
    container: { name: "inference-service", mounts: [modelVolume, parametersMount(name)] },
  };
}

async function sourceOf(
  ctx: Context,
  { spec }: PretrainedModel,
  secret: string,
): Promise<Pick<ServicePlan, "pod" | "restartOn"> | undefined> {
  const { http, container } = spec.source;
  if (http) {
    // A download link can have its token anywhere, even in the path.
    const { value, restartOn } = await throughSecret(ctx, secret, http.url);
    const download = {
      name: "download-model",
      image: "docker.io/curlimages/curl:latest",
      args: [...CURL, "--url", "$(MODEL_URL)"],
      env: envVars({ MODEL_URL: value }),
      mounts: [modelVolume],
    };
    return { restartOn, pod: { initContainers: [download] } };
  }
  if (!container) return undefined;
  const copy = {
    name: "copy-model",
    image: container.image,
    command: ["/bin/sh", "-c", "cp -R /staging/* /model/ && chmod -R a+rX /model/*"],
    mounts: [modelVolume],
  };
  return { pod: { initContainers: [copy], imagePullSecrets: container.imagePullSecrets } };
}

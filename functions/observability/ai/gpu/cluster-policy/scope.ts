import { fieldsOutside, wholeFields } from "watchbill";
import { IMAGES } from "../defaults.ts";
import type { PolicySpec } from "../kinds.ts";
import { referenceOf } from "./component.ts";

const image = wholeFields("repository", "image", "version");
const block = {
  ...image,
  ...wholeFields("imagePullPolicy", "imagePullSecrets", "resources", "args", "env", "securityContext"),
};
const optional = { ...block, ...wholeFields("enabled") };
const [config, check] = [wholeFields("name"), wholeFields("env")];

// An empty scope reports whatever is set inside a block, and not the block for being there.
const SCOPE = {
  operator: { ...wholeFields("defaultRuntime", "runtimeClass", "runtimeHandler"), initContainer: image },
  daemonsets: wholeFields("tolerations", "priorityClassName"),
  mig: wholeFields("strategy"),
  psp: {},
  driver: {
    ...optional,
    manager: block,
    licensingConfig: wholeFields("configMapName", "nlsEnabled"),
    virtualTopology: wholeFields("config"),
    rdma: {},
    repoConfig: {},
    certConfig: {},
  },
  toolkit: optional,
  devicePlugin: block,
  dcgm: { ...optional, ...wholeFields("hostPort") },
  dcgmExporter: { ...block, config },
  gfd: block,
  migManager: { ...optional, config },
  nodeStatusExporter: optional,
  validator: { ...block, driver: check, toolkit: check, cuda: check, plugin: check },
};

export function unsupportedFields(spec: PolicySpec): string[] {
  // No component runs that image.
  const isChosen = referenceOf(spec.operator?.initContainer, IMAGES.initContainer) !== IMAGES.initContainer;
  return [...fieldsOutside(spec, SCOPE), ...(isChosen ? ["spec.operator.initContainer"] : [])];
}

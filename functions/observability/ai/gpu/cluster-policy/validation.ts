import { envVars, fromField, type Mount } from "watchbill";
import { hostPath } from "../../../mounts.ts";
import { ENV, IMAGES } from "../defaults.ts";
import type { Check, PolicySpec } from "../kinds.ts";
import { referenceOf, type Component, type Part, type Stack } from "./component.ts";

const VALIDATIONS = "/run/nvidia/validations";
const CHECKS: Check[] = ["driver", "toolkit", "cuda", "plugin"];
const results = hostPath(VALIDATIONS, { mountPropagation: "Bidirectional" });

export const NODE_NAME = fromField("spec.nodeName");

export function runDirectory(mountPropagation: "Bidirectional" | "HostToContainer"): Mount {
  return hostPath("/run/nvidia", { mountPropagation });
}

export function migStrategy({ mig }: PolicySpec): string {
  return mig?.strategy ?? "none";
}

function validatorImage({ validator }: PolicySpec): Pick<Part, "image" | "block"> {
  const { imagePullPolicy, imagePullSecrets } = validator ?? {};
  return { image: referenceOf(validator, IMAGES.validator), block: { imagePullPolicy, imagePullSecrets } };
}

/** Holds a pod back until the toolkit works on its node. */
export function gate({ spec }: Stack): Part {
  return {
    name: "toolkit-validation",
    ...validatorImage(spec),
    command: [
      "sh",
      "-c",
      `while [ ! -f ${VALIDATIONS}/toolkit-ready ]; do echo the toolkit is not ready; sleep 5; done`,
    ],
    mounts: [runDirectory("HostToContainer")],
  };
}

export function check({ spec, survey, namespace, runtimeClass, driverRoot }: Stack, component: Check): Part {
  const { image, block } = validatorImage(spec);
  // These checks start a pod of their own.
  const workload = {
    NODE_NAME,
    OPERATOR_NAMESPACE: namespace,
    VALIDATOR_IMAGE: image,
    VALIDATOR_IMAGE_PULL_POLICY: block?.imagePullPolicy || "IfNotPresent",
    VALIDATOR_IMAGE_PULL_SECRETS: block?.imagePullSecrets?.join() || undefined,
    VALIDATOR_RUNTIME_CLASS: survey.runtime === "containerd" ? runtimeClass : undefined,
  };
  const env = {
    driver: { WITH_WAIT: true },
    toolkit: { NVIDIA_VISIBLE_DEVICES: "all" },
    cuda: workload,
    plugin: { ...workload, ...ENV.pluginCheck, MIG_STRATEGY: migStrategy(spec) },
  }[component];
  const driver = hostPath(driverRoot, { mountPath: "/run/nvidia/driver", mountPropagation: "HostToContainer" });
  const { resources, securityContext, [component]: own } = spec.validator ?? {};
  return {
    name: `${component}-validation`,
    image,
    block: { ...block, resources, securityContext, env: own?.env },
    command: ["nvidia-validator"],
    env: envVars({ COMPONENT: component, ...env }),
    mounts: component === "driver" ? [results, driver] : [results],
  };
}

export const validator: Component = {
  name: "operator-validator",
  daemonSet: "nvidia-operator-validator",
  containers: (stack) => ({
    init: CHECKS.map((component) => check(stack, component)),
    main: {
      name: "nvidia-operator-validator",
      image: validatorImage(stack.spec).image,
      block: stack.spec.validator,
      command: ["sh", "-c"],
      args: ["echo every check has passed; sleep infinity"],
      lifecycle: { preStop: { exec: { command: ["sh", "-c", `rm -f ${VALIDATIONS}/*-ready`] } } },
      mounts: [results],
    },
  }),
};

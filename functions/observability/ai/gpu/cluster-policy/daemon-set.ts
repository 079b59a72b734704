import {
  applyOrRecreate,
  awaitedRollout,
  DaemonSet,
  PrivateEnv,
  workload,
  type ContainerPlan,
  type Context,
  type PodPlan,
} from "watchbill";
import { SCHEDULING } from "../defaults.ts";
import { deployLabel } from "../node-labels.ts";
import type { Component, Part, Stack } from "./component.ts";
import { accountOf } from "./rbac.ts";

/** Like the variables that the pack sets itself, these are known to hold no credential. */
const PUBLIC = /^((CONTAINERD|DOCKER)_(CONFIG|SOCKET|RUNTIME_CLASS|SET_AS_DEFAULT)|WITH_WORKLOAD)$/;

/** Gives what its rollout still lacks. */
export async function applyDaemonSet(ctx: Context, stack: Stack, component: Component): Promise<string | undefined> {
  const [name, namespace] = [component.daemonSet, stack.namespace];
  const { pod, hidden } = podFor(stack, component);
  const restartOn = await hidden.apply(ctx, namespace);
  const desired = workload({ name, namespace, selector: { app: name }, pod, restartOn });
  return awaitedRollout(await applyOrRecreate(ctx, DaemonSet, desired));
}

/** The pod, and the values that it reads from a Secret. */
export function podFor(stack: Stack, component: Component): { pod: PodPlan; hidden: PrivateEnv } {
  const { spec, survey, runtimeClass } = stack;
  const { preparesNode } = component;
  const { init, main } = component.containers(stack);
  const hidden = new PrivateEnv(`${accountOf(component.name)}-env`);
  const pullSecrets = [...new Set([main, ...init].flatMap(({ block }) => block?.imagePullSecrets ?? []))];
  const pod = {
    serviceAccountName: accountOf(component.name),
    nodeSelector: { [deployLabel(component.name)]: "true" },
    tolerations: spec.daemonsets?.tolerations?.length ? spec.daemonsets.tolerations : SCHEDULING.tolerations,
    priorityClassName: spec.daemonsets?.priorityClassName || SCHEDULING.priorityClassName,
    hostPID: preparesNode,
    runtimeClassName: survey.runtime === "containerd" && !preparesNode ? runtimeClass : undefined,
    imagePullSecrets: pullSecrets.length > 0 ? pullSecrets.map((secret) => ({ name: secret })) : undefined,
    initContainers: init.map((part) => customised(part, hidden)),
    containers: [customised(main, hidden)],
  };
  return { pod, hidden };
}

function customised({ block = {}, env = [], ...container }: Part, hidden: PrivateEnv): ContainerPlan {
  const isPublic = (name: string): boolean => PUBLIC.test(name) || env.some((own) => own.name === name);
  const overrides = new Map(block.env?.map((variable) => [variable.name, variable]));
  const added = [...overrides.values()].flatMap((variable) =>
    variable.value && !isPublic(variable.name) ? hidden.hide(variable.name, variable.value) : [variable],
  );
  return {
    ...container,
    imagePullPolicy: block.imagePullPolicy || undefined,
    args: block.args?.length ? block.args : container.args,
    resources: block.resources,
    securityContext: { privileged: true, ...block.securityContext },
    env: [...env, ...added],
  };
}

import { tmpdir } from "node:os";
import { join } from "node:path";
import { run } from "./run.ts";

function required(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; test/cluster/README.md says how to run this suite`);
  return value;
}

/** The cluster under test. KUBECONFIG and ~/.kube are never read, so nobody's cluster is chosen by accident. */
export const target = {
  kubeconfig: required("WATCHBILL_TEST_KUBECONFIG"),
  repository: required("WATCHBILL_TEST_IMAGE"),
  provider: process.env.WATCHBILL_TEST_PROVIDER || "kubernetes",
  baseImage: process.env.WATCHBILL_TEST_BASE_IMAGE || undefined,
  natsImage: process.env.WATCHBILL_TEST_NATS_IMAGE || undefined,
  isOwnNode: Boolean(process.env.WATCHBILL_TEST_OWN_NODE),
};

/** Gives standard output. Arguments are split at spaces, unless they come as a list. */
export function kubectl(args: string | string[], stdin?: string) {
  const own = [`--kubeconfig=${target.kubeconfig}`, `--cache-dir=${join(tmpdir(), "watchbill-test-kubectl")}`];
  return run("kubectl", [...own, ...(typeof args === "string" ? args.split(" ") : args)], { stdin });
}

export async function items(args: string): Promise<any[]> {
  return JSON.parse(await kubectl(`get ${args} --output=json`)).items;
}

/** Undefined if there is no such object. */
export async function find(args: string): Promise<any> {
  const json = await kubectl(`get ${args} --ignore-not-found --output=json`);
  return json ? JSON.parse(json) : undefined;
}

export function apply(...objects: object[]) {
  return kubectl("apply --filename=-", JSON.stringify({ apiVersion: "v1", kind: "List", items: objects }));
}

export function namespace(name: string) {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name } };
}

import type { ProgramName } from "./programs.ts";

const KUBERNETES = "v1.34.3";
const ETCD = "v3.6.4";
const NATS = "v2.10.29";
/** Not every Kubernetes release has one. */
const ENVTEST = "v1.34.1";
const ARCHITECTURES: Record<string, string> = { x64: "amd64", arm64: "arm64" };

export type Platform = Pick<NodeJS.Process, "platform" | "arch">;

/** One file that a program's makers publish. */
export interface Release {
  /** Its directory in the cache. */
  id: string;
  url: string;
  /** Holds the file's hash alone, or lines as `sha256sum` prints them. */
  checksumUrl: string;
  algorithm: "sha256" | "sha512";
  programs: ProgramName[];
  /** Where the programs lie, if the file is a gzipped tar archive and not the program itself. */
  folder?: string;
}

/** Undefined if there is none for this platform. */
export function releaseOf(name: ProgramName, { platform: os, arch: cpu }: Platform): Release | undefined {
  const arch = ARCHITECTURES[cpu];
  if (!arch || (os !== "linux" && os !== "darwin")) return undefined;
  if (name === "nats-server") return archiveOf("nats-io/nats-server", name, NATS, `${os}-${arch}`);
  if (os === "linux") {
    if (name === "etcd") return archiveOf("etcd-io/etcd", name, ETCD, `${os}-${arch}`);
    const url = `https://dl.k8s.io/release/${KUBERNETES}/bin/${os}/${arch}/${name}`;
    const id = `kubernetes-${KUBERNETES}-${os}-${arch}`;
    return { id, url, checksumUrl: `${url}.sha256`, algorithm: "sha256", programs: [name] };
  }
  // Kubernetes publishes no servers for macOS. Its project controller-tools builds these, for tests.
  const programs: ProgramName[] = ["etcd", "kube-apiserver", "kubectl"];
  if (!programs.includes(name)) return undefined;
  const id = `envtest-${ENVTEST}-${os}-${arch}`;
  const url = `${downloadsOf("kubernetes-sigs/controller-tools", `envtest-${ENVTEST}`)}/${id}.tar.gz`;
  return { id, url, checksumUrl: `${url}.sha512`, algorithm: "sha512", programs, folder: "controller-tools/envtest" };
}

function archiveOf(repository: string, name: ProgramName, version: string, platform: string): Release {
  const id = `${name}-${version}-${platform}`;
  const downloads = downloadsOf(repository, version);
  const urls = { url: `${downloads}/${id}.tar.gz`, checksumUrl: `${downloads}/SHA256SUMS` };
  return { id, ...urls, algorithm: "sha256", programs: [name], folder: id };
}

function downloadsOf(repository: string, tag: string): string {
  return `https://github.com/${repository}/releases/download/${tag}`;
}

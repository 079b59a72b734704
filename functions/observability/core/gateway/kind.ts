import { defineKind, type EndpointAddress, type EnvVar, type Mount, type ObjectOf, type PodSpec } from "watchbill";
import type { ImageSpec } from "../../images.ts";
import type { StateStatus } from "../../status.ts";

export interface OpenIdEndpoints {
  issuer?: string;
  authorization_endpoint?: string;
  token_endpoint?: string;
  userinfo_endpoint?: string;
  jwks_uri?: string;
}

export interface OpenId {
  discovery?: { issuer: string; path?: string; cacert?: string };
  wellKnownConfiguration?: OpenIdEndpoints;
  identifyingClaim?: string;
  clientID?: string;
  clientSecret?: string;
  scopes?: string[];
  allowedDomains?: string[];
  roleAttributePath?: string;
  roleAttributeStrict?: boolean;
  emailAttributePath?: string;
  allowSignUp?: boolean;
  insecureSkipVerify?: boolean;
  tlsClientCert?: string;
  tlsClientKey?: string;
  tlsClientCA?: string;
}

/** The CRD fills in the fields that are not optional. */
export interface Alerting {
  enabled?: boolean;
  webPort: number;
  clusterPort: number;
  serviceType: string;
  storage: string;
  cpu: string;
  memory: string;
  replicas: number;
  clusterSettleTimeout: string;
  clusterPushPullInterval: string;
  clusterGossipInterval: string;
  configName?: string;
  rawConfigMap?: string;
  rawInternalRouting?: string;
  alertVolumeMounts?: Mount[];
}

export type Gateway = ObjectOf<typeof Gateway>;
export const Gateway = defineKind<{
  spec: Pick<PodSpec, "nodeSelector" | "tolerations" | "affinity"> & {
    hostname?: string;
    auth?: { provider?: string; openid?: OpenId; noauth?: { grafanaHostname?: string } };
    natsCluster?: { name?: string };
    image?: ImageSpec;
    serviceType: string;
    serviceAnnotations?: Record<string, string>;
    storageType: "etcd" | "customResources" | "jetstream";
    pluginSearchDirs?: string[];
    management: { grpcListenAddress: string; httpListenAddress: string; webListenAddress: string };
    profiling?: { path: string };
    alerting: Alerting;
    extraEnvVars?: EnvVar[];
    extraVolumeMounts?: Mount[];
  };
  status?: StateStatus & {
    image?: string;
    imagePullPolicy?: string;
    serviceName?: string;
    endpoints?: EndpointAddress[];
    loadBalancer?: object;
    ready?: boolean;
  };
}>({
  apiVersion: "core.opni.io/v1beta1",
  kind: "Gateway",
  secret: [
    "spec.auth.*.clientSecret",
    "spec.auth.openid.tlsClientKey",
    "spec.alerting.rawConfigMap",
    "spec.extraEnvVars.*.value",
  ],
});

export const NOAUTH = { port: 4000, clientID: "grafana", clientSecret: "noauth" };

export function hostnameOf({ spec }: Gateway): string {
  return spec.hostname || "localhost";
}

export function noauthIssuer(gateway: Gateway): string {
  return `http://${hostnameOf(gateway)}:${NOAUTH.port}/oauth2`;
}

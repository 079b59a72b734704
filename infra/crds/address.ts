import { namespaceOf } from "../deploy/manifests/objects.ts";
import { clientConfigOf, urlOf, type ClientConfig } from "../webhook/client-config.ts";

/** The first step of the webhook's path for conversion; the second is the CRD's name. */
export const CONVERT = "convert";

/** What conversion needs to know of a CRD, be that ours or anyone's. */
export interface Convertible {
  metadata: { name: string; resourceVersion?: string };
  spec?: {
    versions?: { name: string }[];
    conversion?: Partial<Conversion>;
  };
  status?: { storedVersions?: string[] | null };
}

interface Conversion {
  strategy: string;
  webhook: { clientConfig: ClientConfig; conversionReviewVersions: string[] };
}

export function conversionAt(origin: string, crdName: string, caBundle?: string): Conversion {
  const clientConfig = clientConfigOf(origin, `/${CONVERT}/${crdName}`, caBundle);
  return { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
}

/**
 * Where a deployed service converts. A CRD names this from the start, wherever it will be served: until a webhook has
 * put in its own address and authority, conversion then fails, where the strategy None would drop fields.
 */
export function deployedConversion(service: string, crdName: string): Conversion {
  return conversionAt(`https://webhook.${namespaceOf(service)}.svc`, crdName);
}

/** Where a webhook of Watchbill's is asked to convert this CRD's objects, if one is. */
export function conversionUrlOf({ metadata, spec }: Convertible): string | undefined {
  const url = urlOf(spec?.conversion?.webhook?.clientConfig ?? {});
  return url?.endsWith(`/${CONVERT}/${metadata.name}`) ? url : undefined;
}

export function isConvertedByUs(crd: Convertible): boolean {
  return !!conversionUrlOf(crd) && (crd.spec?.versions?.length ?? 0) > 1;
}

/**
 * A CRD to apply over `live` without moving its conversion from the webhook that serves it. The address also stays,
 * unused, when one version is left, since applying cannot take away the fields that the webhook wrote.
 */
export function keepingAddress<Crd extends Convertible>(wanted: Crd, live: Convertible | undefined): Crd {
  const url = live && conversionUrlOf(live);
  const isSingle = wanted.spec?.versions?.length === 1 && !wanted.spec.conversion;
  if (!url || !(isSingle || conversionUrlOf(wanted))) return wanted;
  return { ...wanted, spec: { ...wanted.spec, conversion: conversionAt(new URL(url).origin, wanted.metadata.name) } };
}

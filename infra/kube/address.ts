const PATH =
  /^\/(?:api|apis\/(?<group>[^/?]+))\/(?<version>[^/?]+)(?:\/namespaces\/(?<namespace>[^/?]+)(?!\/status$))?\/(?<plural>[^/?]+)(?:\/(?<name>[^/?]+)(?<status>\/status)?)?$/;

/** What a path of the Kubernetes API names. */
export interface Address {
  group: string;
  version: string;
  plural: string;
  namespace?: string;
  name?: string;
  isStatus: boolean;
}

/** Undefined for anything but a collection, an object or its status. */
export function addressOf(path: string): Address | undefined {
  const { group = "", version, plural, namespace, name, status } = PATH.exec(path)?.groups ?? {};
  if (!version || !plural) return undefined;
  return {
    group,
    version,
    plural,
    namespace: namespace && decodeURIComponent(namespace),
    name: name && decodeURIComponent(name),
    isStatus: !!status,
  };
}

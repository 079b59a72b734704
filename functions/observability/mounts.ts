import type { Mount } from "watchbill";

/** A path of the node, mounted at the same place unless `mountPath` says otherwise. */
export function hostPath(path: string, options: Partial<Mount> & { type?: string } = {}): Mount {
  const { name = `host${path === "/" ? "-root" : path.replace(/[^a-z0-9]+/g, "-")}`, type, ...mount } = options;
  return { name, mountPath: path, hostPath: type ? { path, type } : { path }, ...mount };
}

/** One key of a ConfigMap, as a file among those that the image has in that directory. */
export function configFile(name: string, configMap: string, key: string, directory: string): Mount {
  return { name, mountPath: `${directory}/${key}`, subPath: key, readOnly: true, configMap: { name: configMap } };
}

import { existsSync, readFileSync } from "node:fs";

// npm writes this record last, so an interrupted install has none.
const INSTALLED = "node_modules/.package-lock.json";

/** Compares content, because file times change with every checkout and say nothing about what is installed. */
export function dependenciesAreCurrent() {
  if (!existsSync(INSTALLED)) return false;
  const installed = readPackages(INSTALLED);
  return Object.entries(readPackages("package-lock.json")).every(([path, locked]) => {
    if (path === "") return true;
    const present = installed[path];
    // Optional packages are mostly other platforms' binaries.
    if (!present) return Boolean(locked.optional);
    return present.version === locked.version && present.integrity === locked.integrity;
  });
}

function readPackages(lockfile) {
  return JSON.parse(readFileSync(lockfile, "utf8")).packages;
}

export { loadService } from "./load.ts";
export { readManifests, type Manifest } from "./manifests.ts";
export { readProject, type Project, type ProjectFunction } from "./project.ts";
export { ProjectError, type LoadedFunction, type Service } from "./service.ts";

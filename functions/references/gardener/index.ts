import { configured, type FunctionDefinition } from "watchbill";
import { settings } from "../settings.ts";
import { cloudProfileVersions } from "./cloud-profile-versions.ts";
import { projectMembers, shootCreator } from "./creators.ts";
import { projectNamespace } from "./project-namespace.ts";
import { quotaScopes } from "./quota-scopes.ts";

const FUNCTIONS: Record<string, FunctionDefinition> = {
  "shoot-creator": shootCreator,
  "project-members": projectMembers,
  "project-namespace": projectNamespace,
  "quota-scopes": quotaScopes,
  "cloud-profile-versions": cloudProfileVersions,
};

/** What Gardener's admission does beyond what a rule can say. */
export default configured(settings, ({ ruleSets }) => (ruleSets.includes("gardener") ? FUNCTIONS : {}));

import type { Subject, Tenant } from "../kinds.ts";
import { checkNamespaceName } from "../names.ts";
import { Refusal } from "../refusal.ts";
import type { Settings } from "../settings.ts";

/** Refuses a Tenant that cannot be established. */
export function checkTenant(tenant: Tenant, settings: Settings): void {
  checkNamespaceName(tenant.metadata.name, settings);
  checkSubjects(tenant);
}

export function checkSubjects({ spec }: Tenant): void {
  if (!spec.contact.email) throw new Refusal("InvalidSpec", "spec.contact.email: expected a user name");
  checkList(spec.owners, "spec.owners");
  spec.rolebindings?.forEach(({ subjects }, at) => checkList(subjects, `spec.rolebindings[${at}].subjects`));
}

function checkList(subjects: Subject[] | undefined, field: string): void {
  const at = subjects?.findIndex(({ kind, namespace }) => (kind === "ServiceAccount") !== !!namespace) ?? -1;
  if (at < 0) return;
  throw new Refusal("InvalidSpec", `${field}[${at}].namespace: expected for a ServiceAccount, and for no other kind`);
}

import { mutator } from "watchbill";
import { Project, Shoot, type Subject } from "./kinds.ts";

/** Records who made a Shoot, whatever the manifest claims. */
export const shootCreator = mutator({
  for: Shoot,
  operations: ["CREATE"],
  mutate({ object: { metadata }, user }) {
    metadata.annotations = { ...metadata.annotations, "gardener.cloud/created-by": user.username };
  },
});

/** Gives a new Project its creator and an owner, and keeps the owner a member. */
export const projectMembers = mutator({
  for: Project,
  mutate({ operation, object: project, user }) {
    if (operation === "UPDATE" && project.metadata.deletionTimestamp) return;
    const spec = (project.spec ??= {});
    const members = spec.members ?? [];
    if (operation === "CREATE") {
      spec.createdBy = { apiGroup: "rbac.authorization.k8s.io", kind: "User", name: user.username };
      spec.owner ??= subjectOf(
        members.find(({ role, roles }) => role === "owner" || roles?.includes("owner")) ?? spec.createdBy,
      );
    }
    const { owner } = spec;
    if (owner && !members.some((member) => isSame(member, owner))) {
      spec.members = [...members, { ...subjectOf(owner), role: "admin", roles: ["owner"] }];
    }
  },
});

function subjectOf({ apiGroup, kind, name, namespace }: Subject): Subject {
  return { apiGroup, kind, name, namespace };
}

function isSame(a: Subject, b: Subject): boolean {
  return (["apiGroup", "kind", "name", "namespace"] as const).every((field) => (a[field] ?? "") === (b[field] ?? ""));
}

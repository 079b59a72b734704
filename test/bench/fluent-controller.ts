// The Widget controller on kubernetes-fluent-client, the client under Pepr, written as its documentation suggests.
import { GenericKind, K8s, kind, RegisterKind } from "kubernetes-fluent-client";

class Widget extends GenericKind {
  declare spec: { message: string };
  declare status?: { observedGeneration?: number };
}
RegisterKind(Widget, { group: "bench.example.com", version: "v1", kind: "Widget", plural: "widgets" });

async function reconcile(widget: Widget): Promise<void> {
  const { name = "", namespace, uid = "", generation } = widget.metadata ?? {};
  if (widget.status?.observedGeneration === generation) return;
  const owner = {
    apiVersion: "bench.example.com/v1",
    kind: "Widget",
    name,
    uid,
    controller: true,
    blockOwnerDeletion: true,
  };
  await K8s(kind.ConfigMap).Apply({
    metadata: { name, namespace, ownerReferences: [owner] },
    data: { message: widget.spec.message },
  });
  await K8s(Widget).PatchStatus({
    metadata: { name, namespace },
    status: { observedGeneration: generation },
  } as Widget);
}

// As many at a time as Watchbill runs by default.
const queue: Widget[] = [];
let free = 32;

function pump(): void {
  for (; free > 0 && queue.length > 0; free--) {
    const widget = queue.shift()!;
    void reconcile(widget)
      .catch(() => queue.push(widget))
      .finally(() => {
        free++;
        pump();
      });
  }
}

await K8s(Widget)
  .Watch((widget) => {
    queue.push(widget);
    pump();
  })
  .start();
process.on("disconnect", () => process.exit());
process.send?.("ready");

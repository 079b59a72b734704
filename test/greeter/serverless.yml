service: greeter

functions:
  greeter:
    url: http://127.0.0.1:8090
    for: { apiVersion: example.watchbill.dev/v1, kind: Greeting }
    owns: [{ apiVersion: v1, kind: ConfigMap }]
    watches: [{ apiVersion: v1, kind: Namespace }]
    settings: { salutation: Hello }

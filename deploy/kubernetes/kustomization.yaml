# It expects a Postgres, and a secret named `callmem`. docs/operations.md has the steps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs: {app.kubernetes.io/name: callmem}
    includeSelectors: true
resources: [deployment.yaml, service.yaml, scaling.yaml]
# Routes by x-call-id. Without it any replica still serves any call, for one more query a turn.
# components: [istio]
configMapGenerator:
  - name: callmem
    files: [callmem.toml]
images:
  - {name: callmem, newName: registry.example.com/callmem, newTag: 0.1.0}

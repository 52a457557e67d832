# Blastwall and Qdrant. PostgreSQL, Temporal and the Secret `blastwall` are yours to bring: see docs/how-to/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: blastwall

resources:
  - kubernetes/migrate.yaml
  - kubernetes/api.yaml
  - kubernetes/worker.yaml
  - kubernetes/qdrant.yaml
  - kubernetes/network.yaml

images:
  - name: blastwall
    newName: registry.example.com/blastwall # Where you have pushed the image.
    newTag: 0.1.0

configMapGenerator:
  # Its name follows its content, so a change restarts the pods. List your toolkits and instructions too.
  - name: blastwall-project
    files:
      - project/blastwall.toml
      - project/policy.csv
      # For one of several environments, list its file, and set BLASTWALL_ENV in the Secret.
      # - project/blastwall.production.toml

patches:
  - path: kubernetes/pod.yaml
    target: { kind: Deployment|Job, labelSelector: app.kubernetes.io/name=blastwall }
  - path: kubernetes/long-running.yaml
    target: { kind: Deployment, labelSelector: app.kubernetes.io/name=blastwall }

apiVersion: apps/v1
kind: Deployment
metadata:
  name: blastwall-api
  labels: &labels
    app.kubernetes.io/name: blastwall
    app.kubernetes.io/component: api
spec:
  replicas: 2
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: blastwall
          image: blastwall
          args: [serve, --host, 0.0.0.0]
          ports:
            - { name: http, containerPort: 8400 }
          readinessProbe: # Not /healthz: while Temporal is away, the kill switch must still be reached.
            httpGet: { path: /livez, port: http }
            timeoutSeconds: 8
          lifecycle:
            preStop: # Until the Service has stopped sending requests here.
              exec: { command: [sleep, "5"] }
---
apiVersion: v1
kind: Service
metadata:
  name: blastwall
spec:
  selector:
    app.kubernetes.io/name: blastwall
    app.kubernetes.io/component: api
  ports:
    - { name: http, port: 8400, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: blastwall-api
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: blastwall
      app.kubernetes.io/component: api

# A patch: what the API, the workers and the migration have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # They would set variables that begin with BLASTWALL_.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: blastwall
          envFrom:
            - secretRef: { name: blastwall }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 4Gi } # For the local models, and four parsers of `knowledge.parsing.megabytes` each.
          volumeMounts:
            - { name: project, mountPath: /project, readOnly: true }
            - { name: cache, mountPath: /cache }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: project
          configMap: { name: blastwall-project }
        - { name: cache, emptyDir: {} }
        - { name: tmp, emptyDir: {} }

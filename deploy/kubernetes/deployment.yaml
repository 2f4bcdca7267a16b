apiVersion: apps/v1
kind: Deployment
metadata:
  name: callmem
spec:
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  minReadySeconds: 10
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The drain's delay, 10 s for requests to finish, and 15 s to write what is not yet durable.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: callmem}
      containers:
        - name: callmem
          image: callmem
          args: [serve]
          env:
            - {name: CALLMEM_CONFIG, value: /etc/callmem/callmem.toml}
            # There is no CPU limit, whose throttling a caller would hear. This keeps the threads to the request.
            - name: TOKIO_WORKER_THREADS
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
          envFrom:
            - secretRef: {name: callmem}
          ports:
            - {name: http, containerPort: 7070}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          # The port opens once migrations are done and the tokenizer is loaded.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/callmem, readOnly: true}
      volumes:
        - name: config
          configMap: {name: callmem}

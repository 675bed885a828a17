# Two replicas behind one address. First put their API keys in a file named keys, one per line, and run:
#   kubectl create secret generic shohin --from-file=keys
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shohin
spec:
  replicas: 2
  serviceName: shohin-replicas
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: shohin}
  template:
    metadata:
      labels: {app.kubernetes.io/name: shohin}
    spec:
      # This must be longer than the preStop pause and --drain-timeout together.
      terminationGracePeriodSeconds: 140
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: shohin}
      containers:
        - name: shohin
          # SET: the name under which you pushed the image.
          image: registry.example/shohin:0.1.0
          args: [serve, --api-key-file, /etc/shohin/keys, --drain-timeout, "120"]
          env:
            # SET: a catalogue name, or a file on a volume.
            - {name: LLAMA_ARG_MODEL, value: bonsai-27b}
          ports:
            - {name: http, containerPort: 8080}
          # Shohin takes its thread count from the CPU limit, and shrinks its caches to fit the memory limit.
          resources:
            limits:
              cpu: "4"
              memory: 10Gi
              # nvidia.com/gpu: 1
          # This allows an hour, because the first start downloads the model.
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 720
          readinessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 2
          # /health fails for up to a minute after non-finite logits, and while the server drains. Neither needs a
          # restart, so this probe waits three minutes.
          livenessProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          # This delays SIGTERM until every node has stopped sending requests here, because they would get a 503.
          lifecycle:
            preStop:
              exec: {command: [sleep, "10"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: keys, mountPath: /etc/shohin, readOnly: true}
      volumes:
        - name: keys
          secret: {secretName: shohin}
  # Each replica keeps its download and its compiled shaders.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: shohin
spec:
  selector: {app.kubernetes.io/name: shohin}
  # This keeps each client on the replica that has cached its prompts.
  sessionAffinity: ClientIP
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# This gives each replica a DNS name, such as shohin-0.shohin-replicas, for HAProxy and Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: shohin-replicas
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: shohin}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shohin
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: shohin}

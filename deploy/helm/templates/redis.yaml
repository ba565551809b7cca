{{- $labels := include "cultivar.labels" (list . "redis") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-redis
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{ name: redis, port: 6379 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-redis
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}-redis
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "cultivar.pod" (list . .Values.redis) | nindent 6 }}
      containers:
        - name: redis
          {{- include "cultivar.container" (list . .Values.redis) | nindent 10 }}
          args: [store.sh]
          env:
            - {{- include "cultivar.redisPassword" . | nindent 14 }}
          ports: [{ name: redis, containerPort: 6379 }]
          readinessProbe:
            tcpSocket: { port: redis }
          livenessProbe:
            tcpSocket: { port: redis }
            failureThreshold: 6
          volumeMounts: [{ name: store, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: store }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.redis.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ .Values.redis.storage }} }

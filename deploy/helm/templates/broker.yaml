{{- $labels := include "cultivar.labels" (list . "broker") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-broker
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{ name: broker, port: 7470 }]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-broker
  labels: {{- $labels | nindent 4 }}
spec:
  # A second broker would depose the first.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{- include "cultivar.scrape" . | nindent 8 }}
    spec:
      {{- include "cultivar.pod" (list . .Values.broker) | nindent 6 }}
      containers:
        - name: broker
          {{- include "cultivar.container" (list . .Values.broker) | nindent 10 }}
          args:
            - cultivar
            - broker
            - --dir=/home/cultivar/run
            - --redis=redis://cultivar@{{ .Release.Name }}-redis:6379
            - --listen=tcp://0.0.0.0:7470
            {{- include "cultivar.flags" .Values.broker | nindent 12 }}
          env:
            - {{- include "cultivar.redisPassword" . | nindent 14 }}
          ports:
            - { name: broker, containerPort: 7470 }
            - { name: metrics, containerPort: 9470 }
          {{- include "cultivar.probes" . | nindent 10 }}
          volumeMounts: {{- include "cultivar.mounts" . | nindent 12 }}
      volumes: {{- include "cultivar.volumes" . | nindent 8 }}

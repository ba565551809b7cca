{{- range $name, $pool := .Values.pools }}
{{- if $pool.replicas }}
{{- $labels := printf "%s\ncultivar/pool: %q" (include "cultivar.labels" (list $ "worker")) $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-worker-{{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $pool.replicas }}
  # There may be no spare device for a surge to use.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 50% }
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $labels | nindent 8 }}
        cultivar/calls-models: {{ empty $pool.models | not | quote }}
      annotations: {{- include "cultivar.scrape" $ | nindent 8 }}
    spec:
      {{- include "cultivar.pod" (list $ $pool) | nindent 6 }}
      terminationGracePeriodSeconds: {{ dig "settings" "worker.drain_seconds" 20 $pool | add 10 }}
      containers:
        - name: worker
          {{- include "cultivar.container" (list $ $pool) | nindent 10 }}
          args:
            - cultivar
            - worker
            - --broker=tcp://{{ $.Release.Name }}-broker:7470
            - {{ with $pool.target }}--target={{ . }}{{ else }}--no-device{{ end }}
            {{- range $pool.models }}
            - {{ printf "--model=%s" . | quote }}
            {{- end }}
            {{- include "cultivar.flags" $pool | nindent 12 }}
          {{- with $pool.modelSecret }}
          envFrom: [{ secretRef: { name: {{ quote . }} } }]
          {{- end }}
          ports: [{ name: metrics, containerPort: 9470 }]
          {{- include "cultivar.probes" $ | nindent 10 }}
          volumeMounts: {{- include "cultivar.mounts" $ | nindent 12 }}
      volumes: {{- include "cultivar.volumes" $ | nindent 8 }}
{{- end }}
{{- end }}

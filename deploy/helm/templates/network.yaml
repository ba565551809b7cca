{{- if .Values.networkPolicy }}
{{- $broker := include "cultivar.labels" (list . "broker") }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-redis
spec:
  podSelector:
    matchLabels: {{- include "cultivar.labels" (list . "redis") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- $broker | nindent 14 }}
      ports: [{ port: 6379 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-workers
spec:
  podSelector:
    matchLabels:
      {{- include "cultivar.labels" (list . "worker") | nindent 6 }}
      cultivar/calls-models: "false"
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {{- $broker | nindent 14 }}
      ports: [{ port: 7470 }]
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
{{- end }}

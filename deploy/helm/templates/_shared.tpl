{{/* Takes the root and a component's name. */}}
{{- define "cultivar.labels" -}}
app.kubernetes.io/name: cultivar
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* What every pod has, fit for the `restricted` standard. Takes the root and the pod's values. */}}
{{- define "cultivar.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
{{- with (first .).Values.imagePullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- with pick (last .) "nodeSelector" "tolerations" "runtimeClassName" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* Likewise for every container. */}}
{{- define "cultivar.container" -}}
image: {{ (last .).image | default (first .).Values.image | quote }}
resources: {{ (last .).resources | default dict | toJson }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "cultivar.redisPassword" -}}
name: CULTIVAR_REDIS_PASSWORD
valueFrom:
  secretKeyRef: { name: {{ .Values.secret | quote }}, key: redis-password }
{{- end }}

{{/* The rest is common to the broker and the workers. */}}
{{- define "cultivar.flags" -}}
- --key=/run/secrets/cultivar/key
- --metrics=0.0.0.0:9470
{{- range $key, $value := .settings }}
- {{ printf "--set=%s=%v" $key $value | quote }}
{{- end }}
{{- end }}

{{- define "cultivar.scrape" -}}
prometheus.io/scrape: "true"
prometheus.io/port: "9470"
{{- end }}

{{- define "cultivar.probes" -}}
startupProbe:
  httpGet: { path: /healthz, port: metrics }
  periodSeconds: 5
  failureThreshold: 120
livenessProbe:
  httpGet: { path: /healthz, port: metrics }
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: { path: /readyz, port: metrics }
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{- define "cultivar.mounts" -}}
- { name: key, mountPath: /run/secrets/cultivar, readOnly: true }
- { name: home, mountPath: /home/cultivar }
- { name: tmp, mountPath: /tmp }
{{- end }}

{{- define "cultivar.volumes" -}}
- name: key
  secret:
    secretName: {{ .Values.secret | quote }}
    items: [{ key: key, path: key }]
    defaultMode: 0440
- { name: home, emptyDir: {} }
- { name: tmp, emptyDir: {} }
{{- end }}

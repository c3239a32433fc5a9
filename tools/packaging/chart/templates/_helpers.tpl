{{- define "pawl.selector" -}}
app.kubernetes.io/name: pawl
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pawl.labels" -}}
{{ include "pawl.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "pawl.secret" -}}
{{ .Values.tls.secretName | default (printf "%s-tls" .Release.Name) }}
{{- end }}

{{/* What follows a pod's name in its host name. */}}
{{- define "pawl.domain" -}}
{{ .Release.Name }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}
{{- end }}

{{/* These two have spaces between their items. */}}
{{- define "pawl.pods" -}}
{{ range $number := until (int .Values.replicas) }}{{ if $number }} {{ end }}{{ $.Release.Name }}-{{ $number }}{{ end }}
{{- end }}

{{- define "pawl.hosts" -}}
{{ include "pawl.pods" . | replace " " (printf ".%s " (include "pawl.domain" .)) }}.{{ include "pawl.domain" . }}
{{- end }}

{{- define "pawl.members" -}}
{{ include "pawl.hosts" . | replace " " ":7400," }}:7400
{{- end }}

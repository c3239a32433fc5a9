{{- with .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $.Release.Name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "pawl.labels" $ | nindent 4 }}
spec:
  secretName: {{ include "pawl.secret" $ }}
  issuerRef: {{- toYaml . | nindent 4 }}
  dnsNames: {{- include "pawl.hosts" $ | splitList " " | toYaml | nindent 4 }}
  usages: [digital signature, server auth, client auth]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
{{- end }}

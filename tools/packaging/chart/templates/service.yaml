apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pawl.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A pod is ready only once there is a master, and the pods need each other's names to elect one.
  publishNotReadyAddresses: true
  selector: {{- include "pawl.selector" . | nindent 4 }}
  ports:
    - {name: pawl, port: 7400}
    - {name: metrics, port: 7480}

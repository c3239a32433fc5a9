apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "pawl.labels" . | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}
  replicas: {{ .Values.replicas }}
  # No pod is ready before a majority runs, so none may wait for the one before it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "pawl.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "pawl.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.spreadOver }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: {{ . | quote }}
              labelSelector:
                matchLabels: {{- include "pawl.selector" $ | nindent 18 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      containers:
        - name: pawld
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/usr/local/bin/pawld]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: PAWLD_ADDRESS, value: "$(POD_NAME).{{ include "pawl.domain" . }}:7400"}
            - {name: PAWLD_MEMBERS, value: {{ include "pawl.members" . | quote }}}
            - {name: PAWLD_ADMIN, value: {{ .Values.admin | quote }}}
            {{- with .Values.cell }}
            - {name: PAWLD_CELL, value: {{ . | quote }}}
            {{- end }}
            - {name: PAWLD_DATA, value: /var/lib/pawl/data}
            - {name: PAWLD_AUTHORITY, value: external}
            - {name: PAWLD_CA, value: /etc/pawl/replica/ca.crt}
            - {name: PAWLD_CERTIFICATE, value: /etc/pawl/replica/tls.crt}
            - {name: PAWLD_KEY, value: /etc/pawl/replica/tls.key}
            - {name: PAWLD_LISTEN, value: ":7400"}
            - {name: PAWLD_METRICS, value: ":7480"}
            {{- range $key, $value := .Values.settings }}
            {{- /* Helm would print a large whole number with an exponent. */}}
            - name: PAWLD_{{ $key | upper | replace "-" "_" }}
              value: {{ if kindIs "string" $value }}{{ quote $value }}{{ else }}{{ int64 $value | quote }}{{ end }}
            {{- end }}
            {{- if .Values.tls.adminSecretName }}
            - {name: PAWL_REPLICA, value: $(PAWLD_MEMBERS)}
            - {name: PAWL_AUTHORITY, value: external}
            {{- with .Values.settings.principal_uri }}
            - {name: PAWL_PRINCIPAL_URI, value: {{ . | quote }}}
            {{- end }}
            - {name: PAWL_CA, value: /etc/pawl/admin/ca.crt}
            - {name: PAWL_CERTIFICATE, value: /etc/pawl/admin/tls.crt}
            - {name: PAWL_KEY, value: /etc/pawl/admin/tls.key}
            {{- end }}
          ports:
            - {name: pawl, containerPort: 7400}
            - {name: metrics, containerPort: 7480}
          # The port opens once the data is loaded.
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            # A cluster's DNS may give a pod's old address for 30 s. If the next pod were replaced
            # meanwhile, neither of the two could dial the other. minReadySeconds would not do,
            # since many releases of Kubernetes ignore it under Parallel.
            initialDelaySeconds: 30
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/pawl}
            - {name: scratch, mountPath: /tmp}
            - {name: replica-tls, mountPath: /etc/pawl/replica, readOnly: true}
            {{- if .Values.tls.adminSecretName }}
            - {name: admin-tls, mountPath: /etc/pawl/admin, readOnly: true}
            {{- end }}
      volumes:
        - {name: scratch, emptyDir: {}}
        - name: replica-tls
          secret: {secretName: {{ include "pawl.secret" . | quote }}, defaultMode: 288}  # 0440
        {{- with .Values.tls.adminSecretName }}
        - name: admin-tls
          secret: {secretName: {{ . | quote }}, defaultMode: 288}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.storage.size | quote }}}

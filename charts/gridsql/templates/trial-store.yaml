{{- $trial := .Values.trialStore }}
{{- if $trial.enabled }}
{{- $secret := include "gridsql.storeSecret" . | quote }}
{{- if not .Values.store.existingSecret }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace "gridsql-store" }}
{{- $password := dig "data" "AWS_SECRET_ACCESS_KEY" (randAlphaNum 32 | b64enc) $existing }}
{{- range append (include "gridsql.serverNamespaces" . | splitList " ") .Release.Namespace | uniq }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "gridsql.metadata" (list $ "gridsql-store" .) | nindent 2 }}
data:
  AWS_ACCESS_KEY_ID: {{ b64enc "gridsql" }}
  AWS_SECRET_ACCESS_KEY: {{ $password }}
{{- end }}
{{- end }}
{{- with $trial.size }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "gridsql.metadata" (list $ "gridsql-store") | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: {{ quote . }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gridsql.metadata" (list . "gridsql-store") | nindent 2 }}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: gridsql-store}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gridsql-store}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext:
        {{- include "gridsql.podSecurity" . | nindent 8 }}
      containers:
        - name: minio
          image: {{ quote $trial.image }}
          command: [sh, -c, "mkdir -p /data/store/gridsql && exec minio server /data/store --certs-dir /data/certs"]
          env:
            - name: MINIO_ROOT_USER
              valueFrom: {secretKeyRef: {name: {{ $secret }}, key: AWS_ACCESS_KEY_ID}}
            - name: MINIO_ROOT_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ $secret }}, key: AWS_SECRET_ACCESS_KEY}}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_BROWSER, value: "off"}
            - {name: HOME, value: /data}
          ports:
            - {name: s3, containerPort: 9000}
          readinessProbe:
            httpGet: {path: /minio/health/cluster, port: s3}
            periodSeconds: 3
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            {{- include "gridsql.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          {{- if $trial.size }}
          persistentVolumeClaim: {claimName: gridsql-store}
          {{- else }}
          emptyDir: {}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gridsql.metadata" (list . "gridsql-store") | nindent 2 }}
spec:
  selector: {app.kubernetes.io/name: gridsql-store}
  ports:
    - {name: s3, port: 9000, targetPort: s3}
{{- end }}

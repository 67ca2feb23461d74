{{- if .Values.backup.existingClaim }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "aspectkg.metadata" (list . "backup") | nindent 2 }}
spec:
  schedule: {{ quote .Values.backup.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          labels:
            {{- include "aspectkg.selector" (list . "backup") | nindent 12 }}
            aspectkg/tier: role
        spec:
          {{- include "aspectkg.pod" (list . 10001) | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: backup
              image: {{ .Values.images.slim | quote }}
              imagePullPolicy: {{ .Values.images.pullPolicy }}
              args: [backup, /backups/$(POD), --cluster]
              envFrom:
                - configMapRef: {name: {{ include "aspectkg.name" . }}}
              env:
                - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                {{- range $variable, $key := dict "ASPECTKG_SERVICE_SECRET" "service-secret" "ASPECTKG_DATABASE_URL" "database-url" "AWS_ACCESS_KEY_ID" "s3-access-key" "AWS_SECRET_ACCESS_KEY" "s3-secret-key" }}
                {{- include "aspectkg.fromSecret" (list $ $variable $key) | nindent 16 }}
                {{- end }}
              resources:
                requests: {cpu: 250m, memory: 256Mi}
                limits: {memory: 4Gi}
              {{- include "aspectkg.container" true | nindent 14 }}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: backups, mountPath: /backups}
          volumes:
            - {name: tmp, emptyDir: {}}
            - {name: backups, persistentVolumeClaim: {claimName: {{ .Values.backup.existingClaim }}}}
{{- end }}

{{/* Mistakes that the schema cannot see, and that would otherwise show only in a pod that fails or misleads. */}}
{{- define "slackgate.checks" -}}
{{- include "slackgate.checkBlanks" . }}
{{- $config := include "slackgate.config" . | fromYaml }}
{{- with $config.Error }}{{ fail (print "config is not valid YAML: " .) }}{{ end }}
{{- $both := dict "root" . "config" $config }}
{{- include "slackgate.checkConfig" $both }}
{{- include "slackgate.checkVariables" $both }}
{{- include "slackgate.checkWayIn" . }}
{{- $drain := include "slackgate.drainSeconds" . | int }}
{{- if lt $drain 0 }}
  {{- fail (printf "A replica would be killed while it stops. Raise terminationGracePeriodSeconds to at least %d, or lower shutdownDelaySeconds." (sub .Values.terminationGracePeriodSeconds $drain)) }}
{{- end }}
{{- if not (or (kindIs "string" .Values.image.tag) (kindIs "invalid" .Values.image.tag)) }}
  {{- fail "Put image.tag in quotes, or give it with --set-string. As a number, 1.0 would become 1, and 0123 would become 83." }}
{{- end }}
{{- $variables := keys (.Values.secretEnv | default dict) }}
{{- range .Values.extraEnv }}{{ $variables = append $variables .name }}{{ end }}
{{- $owned := dict
  "SLACKGATE_ADDR" "service.port" "SLACKGATE_ADMIN_ADDR" "kubectl port-forward" "SLACKGATE_DATA_DIR" "persistence" "SLACKGATE_EVENTS_PATH" "slack.paths"
  "SLACKGATE_SHUTDOWN_DELAY" "shutdownDelaySeconds" "SLACKGATE_DRAIN_TIMEOUT" "terminationGracePeriodSeconds" }}
{{- range $variables }}
  {{- if hasKey $owned . }}
    {{- fail (printf "The chart must know %s. Take it out of extraEnv or secretEnv, and use %s." . (get $owned .)) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* A key with nothing after it is null, for which Helm drops the default. These cannot do without theirs. */}}
{{- define "slackgate.checkBlanks" -}}
{{- range $path := list
  "slack" "kafka.sasl" "webhook" "image.repository" "service.port" "serviceAccount" "ingress" "httpRoute"
  "persistence.enabled" "persistence.size" "persistence.accessModes" "podDisruptionBudget.maxUnavailable"
  "replicaCount" "shutdownDelaySeconds" "terminationGracePeriodSeconds" "minReadySeconds"
  "networkPolicy" "serviceMonitor" "prometheusRule" }}
  {{- $value := $.Values }}
  {{- $walked := list }}
  {{- range splitList "." $path }}
    {{- $walked = append $walked . }}
    {{- if kindIs "invalid" (index $value .) }}
      {{- fail (printf "The values have %s with nothing after it. Give it a value, or take the line out to keep the default." (join "." $walked)) }}
    {{- end }}
    {{- $value = index $value . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "slackgate.checkConfig" -}}
{{- $values := .root.Values }}
{{- if hasKey ($values.files | default dict) "slackgate.yaml" }}
  {{- fail "Give slackgate.yaml as config, not in files." }}
{{- end }}
{{- if and .config.sources $values.slack.paths }}
  {{- fail "slack.paths has no effect, because config has sources. Set path there." }}
{{- end }}
{{- if or (hasKey .config "shutdown_delay") (hasKey .config "drain_timeout") }}
  {{- fail "Take shutdown_delay and drain_timeout out of config: they follow from shutdownDelaySeconds and terminationGracePeriodSeconds." }}
{{- end }}
{{- range $name, $route := .config.routes }}
  {{- with ($route).script_file }}
    {{- if not (or (isAbs .) (contains "${" .) (hasKey ($values.files | default dict) (clean .)) $values.extraVolumeMounts) }}
      {{- fail (printf "The route %s runs %s. Add that to files." $name .) }}
    {{- end }}
  {{- end }}
  {{- if and (kindIs "map" $values.config) (kindIs "map" ($route).fields) }}
    {{- range $field, $expression := $route.fields }}
      {{- range keys (omit $route.fields $field) }}
        {{- if regexMatch (printf `(^|[^\w.])%s\b` (regexQuoteMeta .)) (toString $expression) }}
          {{- fail (printf "In the route %s, the field %s uses %s, and Helm forgets the order of a map. Give config as text: write \"config: |\"." $name $field .) }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Every variable that the gateway cannot start without must come from somewhere. */}}
{{- define "slackgate.checkVariables" -}}
{{- $root := .root }}
{{- $values := $root.Values }}
{{- $needed := empty .config.sources | ternary (list "SLACK_SIGNING_SECRET") list }}
{{- range regexFindAll `\$+\{env:\s*\w+\s*\}` (toJson .config) -1 }}
  {{- if not (hasPrefix "$$" .) }}{{ $needed = append $needed (trimPrefix "${env:" . | trimSuffix "}" | trim) }}{{ end }}
{{- end }}

{{- $given := keys (include "slackgate.env" $root | fromYaml) (include "slackgate.secretEnv" $root | fromYaml) }}
{{- $given = append $given "HOSTNAME" }}
{{- range $values.extraEnv }}{{ $given = append $given .name }}{{ end }}
{{- $allKnown := empty $values.extraEnvFrom }}
{{- with $values.existingSecret }}
  {{- $secret := and $values.checkExistingSecret (lookup "v1" "Secret" $root.Release.Namespace .) }}
  {{- if $secret }}
    {{- $given = concat $given (keys ($secret.data | default dict)) }}
  {{- /* Without a cluster, as in helm template, even a list comes back as nothing. */}}
  {{- else if and $values.checkExistingSecret (lookup "v1" "Secret" $root.Release.Namespace "") }}
    {{- fail (printf "There is no Secret %s in the namespace %s. Create it first, or set checkExistingSecret=false if it is made later." . $root.Release.Namespace) }}
  {{- else }}
    {{- $allKnown = false }}
  {{- end }}
{{- end }}

{{- range $needed }}
  {{- if or (has . $given) (not $allKnown) }}
  {{- else if $values.existingSecret }}
    {{- fail (printf "The Secret %s has no key %s. Add it." $values.existingSecret .) }}
  {{- else if eq . "SLACK_SIGNING_SECRET" }}
    {{- fail "slackgate needs your Slack app's Signing Secret. Set slack.signingSecret, or set existingSecret to a Secret with the key SLACK_SIGNING_SECRET." }}
  {{- else }}
    {{- fail (printf "config reads the variable %s. Set it in secretEnv or extraEnv, or set existingSecret to a Secret with that key." .) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "slackgate.checkWayIn" -}}
{{- range include "slackgate.hosts" . | fromJsonArray }}
  {{- if regexMatch "[:/, ]" . }}
    {{- fail (printf "%q is not a host name. Give each as an entry of its own, with no scheme, port or path, as in slack.example.com." .) }}
  {{- end }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.hosts) }}
  {{- fail "Slack needs a host name. Set ingress.hosts, as in --set 'ingress.hosts={slack.example.com}'." }}
{{- end }}
{{- if and .Values.httpRoute.enabled (not .Values.httpRoute.parentRefs) }}
  {{- fail "The route needs a Gateway. Set httpRoute.parentRefs, as in --set 'httpRoute.parentRefs[0].name=public'." }}
{{- end }}
{{- if or .Values.ingress.enabled .Values.httpRoute.enabled }}
  {{- range include "slackgate.paths" . | fromJsonArray }}
    {{- if not (regexMatch `^/[\w.~/-]*$` .) }}
      {{- fail (printf "The chart cannot route the path %s. Write it out in config, as in /slack/events, with no placeholder." .) }}
    {{- end }}
  {{- else }}
    {{- fail "config has no source of type slack, so there is nothing to route. Turn off ingress and httpRoute." }}
  {{- end }}
{{- end }}
{{- end }}

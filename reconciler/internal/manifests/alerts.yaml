# Each rule takes the maximum over the replicas, so that a change of leader does not start its clock again.
groups:
  - name: chandler
    rules:
      - alert: ChandlerChangeBlocked
        expr: max by (namespace, name, reason) (chandler_subscription_ready{reason=~"Blocked|ResolutionFailed|BundleUnpackFailed"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} cannot be installed or upgraded ({{ $labels.reason }})"
          description: "For the cause and its fix, run: chandler status -n {{ $labels.namespace }} {{ $labels.name }}"

      # The reason is left out, since a failing install may pass through several.
      - alert: ChandlerInstallNotReady
        expr: max by (namespace, name) (chandler_subscription_ready{reason!~"Blocked|ResolutionFailed|BundleUnpackFailed|RequiresApproval"}) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.name }} is not ready"
          description: "For the cause and its fix, run: chandler status -n {{ $labels.namespace }} {{ $labels.name }}"

      - alert: ChandlerApprovalWaiting
        expr: max by (namespace, name) (chandler_subscription_approval_pending) == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "A plan of {{ $labels.namespace }}/{{ $labels.name }} has waited a day for approval"
          description: "To see it, run: chandler approve -n {{ $labels.namespace }} {{ $labels.name }}"

      - alert: ChandlerRepairingOften
        expr: sum by (namespace, package) (increase(chandler_repairs_total[30m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Something keeps changing the objects of {{ $labels.namespace }}/{{ $labels.package }}"
          description: "The Subscription's events name them. To keep such a change, use spec.patches or spec.ignore."

      - alert: ChandlerCatalogNotReady
        expr: max by (namespace, name) (chandler_catalog_ready) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The catalog {{ $labels.namespace }}/{{ $labels.name }} cannot be read, so it brings no upgrades"
          description: "For the cause, run: kubectl describe catalogsource -n {{ $labels.namespace }} {{ $labels.name }}"

      # The gauge is 0 until a CA is needed, and in a replica that does not lead.
      - alert: ChandlerServiceCAExpiring
        expr: max(chandler_service_ca_expiry_timestamp_seconds > 0) - time() < 14 * 24 * 3600
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: "The service CA expires within two weeks, and has not been rotated"
          description: "For the cause, run: kubectl logs -n olm deployment/chandler"

      - alert: ChandlerControllerAbsent
        expr: absent(chandler_controller_leading)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "No Chandler controller is at work, so nothing is repaired, upgraded or renewed"
          description: "For the cause, run: kubectl describe pods -n olm -l app.kubernetes.io/name=chandler"

# For promtool test rules. Each alert fires once it has had its time, and not before, or for what is well.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      # The leader changes halfway.
      - {series: 'chandler_subscription_ready{pod="a", namespace="shop", name="ledger", reason="Blocked"}', values: 0x9 stale}
      - {series: 'chandler_subscription_ready{pod="b", namespace="shop", name="ledger", reason="Blocked"}', values: _x10 0x20}
      - {series: 'chandler_subscription_ready{namespace="shop", name="queue", reason="Progressing"}', values: 0x4 stale}
      - {series: 'chandler_subscription_ready{namespace="shop", name="queue", reason="Failed"}', values: _x5 0x20}
      - {series: 'chandler_subscription_ready{namespace="shop", name="till", reason="Installed"}', values: 1x30}
      - {series: 'chandler_subscription_ready{namespace="shop", name="new", reason="RequiresApproval"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: ChandlerChangeBlocked}
      - eval_time: 16m
        alertname: ChandlerChangeBlocked
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: ledger, reason: Blocked}
            exp_annotations:
              summary: shop/ledger cannot be installed or upgraded (Blocked)
              description: "For the cause and its fix, run: chandler status -n shop ledger"
      - {eval_time: 14m, alertname: ChandlerInstallNotReady}
      - eval_time: 16m
        alertname: ChandlerInstallNotReady
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, name: queue}
            exp_annotations:
              summary: shop/queue is not ready
              description: "For the cause and its fix, run: chandler status -n shop queue"

  - interval: 1m
    input_series:
      - {series: 'chandler_subscription_approval_pending{namespace="shop", name="ledger"}', values: 1x1500}
      - {series: 'chandler_subscription_approval_pending{namespace="shop", name="till"}', values: 0x1500}
    alert_rule_test:
      - {eval_time: 23h, alertname: ChandlerApprovalWaiting}
      - eval_time: 25h
        alertname: ChandlerApprovalWaiting
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, name: ledger}
            exp_annotations:
              summary: A plan of shop/ledger has waited a day for approval
              description: "To see it, run: chandler approve -n shop ledger"

  - interval: 1m
    input_series:
      - {series: 'chandler_repairs_total{namespace="shop", package="ledger"}', values: 0+1x60}
      - {series: 'chandler_repairs_total{namespace="shop", package="till"}', values: 0x10 3x50}
      - {series: 'chandler_catalog_ready{namespace="olm", name="away", reason="Unreachable"}', values: 0x60}
      - {series: 'chandler_catalog_ready{namespace="olm", name="well", reason="Read"}', values: 1x60}
    alert_rule_test:
      - {eval_time: 20m, alertname: ChandlerRepairingOften}
      - eval_time: 40m
        alertname: ChandlerRepairingOften
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, package: ledger}
            exp_annotations:
              summary: Something keeps changing the objects of shop/ledger
              description: The Subscription's events name them. To keep such a change, use spec.patches or spec.ignore.
      - {eval_time: 29m, alertname: ChandlerCatalogNotReady}
      - eval_time: 31m
        alertname: ChandlerCatalogNotReady
        exp_alerts:
          - exp_labels: {severity: warning, namespace: olm, name: away}
            exp_annotations:
              summary: The catalog olm/away cannot be read, so it brings no upgrades
              description: "For the cause, run: kubectl describe catalogsource -n olm away"

  - interval: 1m
    input_series:
      # It has two weeks and an hour left.
      - {series: 'chandler_service_ca_expiry_timestamp_seconds{pod="leader"}', values: 1213200x180}
      - {series: 'chandler_service_ca_expiry_timestamp_seconds{pod="standby"}', values: 0x180}
      - {series: chandler_controller_leading, values: 1x100 stale}
    alert_rule_test:
      - {eval_time: 110m, alertname: ChandlerServiceCAExpiring}
      - eval_time: 130m
        alertname: ChandlerServiceCAExpiring
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The service CA expires within two weeks, and has not been rotated
              description: "For the cause, run: kubectl logs -n olm deployment/chandler"
      - {eval_time: 105m, alertname: ChandlerControllerAbsent}
      - eval_time: 115m
        alertname: ChandlerControllerAbsent
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Chandler controller is at work, so nothing is repaired, upgraded or renewed
              description: "For the cause, run: kubectl describe pods -n olm -l app.kubernetes.io/name=chandler"

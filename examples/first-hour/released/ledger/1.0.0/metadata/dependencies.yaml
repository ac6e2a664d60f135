dependencies:
  - type: olm.package
    value: {packageName: queue, version: ">=1.0.0"}

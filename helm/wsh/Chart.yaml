apiVersion: v2
name: wsh
description: Runs data mappings as SOAP services, exactly-once stream jobs and batch workflows
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"

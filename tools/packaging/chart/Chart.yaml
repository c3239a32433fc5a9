apiVersion: v2
name: pawl
description: A replicated lock service
type: application
version: 1.0.0
appVersion: 1.0.0
kubeVersion: ">=1.25.0-0"

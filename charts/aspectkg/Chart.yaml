apiVersion: v2
name: aspectkg
description: A multi-modal knowledge graph of entities, their aspects and the pictures of each
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.27.0-0"

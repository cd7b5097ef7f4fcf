apiVersion: v2
name: resourcereader
description: Lend a Kubernetes cluster's spare capacity to its peers, safely
type: application
version: 0.1.0
appVersion: 0.1.0
# For ValidatingAdmissionPolicy, and the node's name in a service account token.
kubeVersion: ">=1.30.0-0"

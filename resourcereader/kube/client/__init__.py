"""HTTP calls to the API server, and the credentials for them: kubeconfig, tokens and exec plugins."""

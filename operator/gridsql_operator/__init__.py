"""The Kubernetes operator: it compiles policies and rolls them out to servers."""

"""`make test-cluster`: the built images and the chart, on a real kubelet."""

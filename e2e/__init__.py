"""A real control plane and object store on loopback, the demo, and the tests that run on them."""

"""The HTTP server and the vLLM engine behind it.

The server process verifies callers, builds prompts, checks statements and writes records. vLLM's engine
process holds only the matchers that mask each step. Importing this package imports neither vLLM nor torch.
"""

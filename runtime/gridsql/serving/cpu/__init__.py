"""A vLLM platform plugin that runs the official GPU wheel on a CPU, in plain torch.

It is for trials and tests: it needs no compiler and no second build of vLLM, and it is slow.
"""

PLATFORM = "gridsql.serving.cpu.platform.TorchPlatform"


def detect() -> str | None:
    """Offer the platform only where none of vLLM's own applies, since a plugin would win over them."""
    from vllm.platforms import builtin_platform_plugins

    return None if any(found() for found in builtin_platform_plugins.values()) else PLATFORM

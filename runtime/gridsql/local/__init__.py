"""Generation in this process, on transformers. Needs the `ask` extra."""

from gridsql.errors import GridError

try:
    from gridsql.local.decoding import Decoder
    from gridsql.local.masks import DeviceMasks
    from gridsql.local.model import LocalModel
    from gridsql.local.processor import ConstraintLogitsProcessor
except ModuleNotFoundError as error:
    raise GridError(f"generating in process needs {error.name}: pip install 'gridsql[ask]'") from error

__all__ = ["ConstraintLogitsProcessor", "Decoder", "DeviceMasks", "LocalModel"]

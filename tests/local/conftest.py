import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests.vocabularies import vocabulary


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return request.param


@pytest.fixture
def tiny(device):
    """Makes a real architecture, small and with the same random weights each time. As is usual, its logits
    are wider than the vocabulary."""

    def make(kind="llama", **settings):
        torch.manual_seed(0)
        vocab = vocabulary("synthetic")
        shape = {
            "hidden_size": 32,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
        }
        ids = {"bos_token_id": 256, "pad_token_id": 256, "eos_token_id": vocab.eos}
        config = AutoConfig.for_model(
            kind,
            vocab_size=len(vocab) + 50,
            intermediate_size=64,
            initializer_range=0.2,
            **shape,
            **ids,
            **settings,
        )
        return AutoModelForCausalLM.from_config(config).to(device).eval()

    return make

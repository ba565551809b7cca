"""Five unmodified models in bfloat16, with seeded random weights, and the arguments of a call."""

import inspect
from typing import Any, NamedTuple

import timm
import torch
import transformers


class Batches(NamedTuple):
    """Batch sizes."""

    timed: int
    captured: tuple[int, ...]
    unseen: tuple[int, ...]


IMAGES = Batches(32, captured=(16, 32), unseen=(5, 1))
BATCHES = {
    "qwen3": Batches(1, captured=(1, 2), unseen=(3,)),
    "swin": IMAGES,
    "bert": Batches(8, captured=(4, 8), unseen=(3, 1)),
    "convnext": IMAGES,
    "efficientnet": IMAGES,
}
SHORT_BATCHES = Batches(2, captured=(2, 4), unseen=(1,))
# The name in timm, and the options that shorten it.
TIMM: dict[str, tuple[str, dict[str, Any]]] = {
    "convnext": ("convnext_tiny", {"depths": (1, 1, 2, 1)}),
    "swin": ("swin_tiny_patch4_window7_224", {"depths": (2, 2), "num_heads": (3, 6)}),
    "efficientnet": ("efficientnet_b0", {}),
}
QWEN3 = {
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 151936,
    "tie_word_embeddings": True,
    "rope_theta": 1e6,
}
SHORT_TEXT = {"num_hidden_layers": 2, "vocab_size": 4096}
TOKENS = 128  # In each of BERT's sequences, and in the prompt that Qwen3 has read.
CACHE_LENGTH = 256


class Subject(NamedTuple):
    name: str
    device: str
    is_short: bool  # It has few layers and small batches, for a rehearsal.

    @property
    def batches(self) -> Batches:
        is_kept = not self.is_short or self.name == "qwen3"
        return BATCHES[self.name] if is_kept else SHORT_BATCHES

    def model(self) -> Any:
        torch.manual_seed(0)
        with torch.device(self.device), torch.no_grad():
            model = self.text_model() if self.name not in TIMM else self.image_model()
        return model.eval()

    def text_model(self) -> Any:
        short = SHORT_TEXT if self.is_short else {}
        if self.name == "bert":
            config, kind = transformers.BertConfig(**short), transformers.AutoModel
        else:
            config = transformers.Qwen3Config(**QWEN3 | short)
            kind = transformers.AutoModelForCausalLM
        return vary_vectors(kind.from_config(config, dtype=torch.bfloat16))

    def image_model(self) -> Any:
        name, short = TIMM[self.name]
        model = vary_vectors(timm.create_model(name, **(short if self.is_short else {})))
        # With their first statistics, the norms would let EfficientNet's activations vanish.
        if norms := [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)]:
            for each in norms:
                each.momentum = 1.0
            model.train()(torch.randn(8, 3, 224, 224))
        return model.to(torch.bfloat16, memory_format=torch.channels_last)

    def arguments(self, model: Any, batch: int, seed: int = 1) -> dict[str, Any]:
        torch.manual_seed(seed)
        with torch.device(self.device), torch.no_grad():
            if self.name in TIMM:
                images = torch.randn(batch, 3, 224, 224)
                return {"x": images.to(torch.bfloat16, memory_format=torch.channels_last)}
            ids = torch.randint(model.config.vocab_size, (batch, TOKENS))
            if self.name == "bert":
                lengths = torch.randint(TOKENS // 2, TOKENS, (batch, 1))
                return {"input_ids": ids, "attention_mask": (torch.arange(TOKENS) < lengths).long()}
            cache = transformers.StaticCache(model.config, max_cache_len=CACHE_LENGTH)
            # The argument was renamed, and an unknown one would be ignored.
            is_renamed = "cache" in inspect.signature(model.forward).parameters
            given = {"cache" if is_renamed else "past_key_values": cache}
            model(input_ids=ids, **given, logits_to_keep=1)
            return {"input_ids": torch.randint(model.config.vocab_size, (batch, 1)), **given}


def vary_vectors(model: Any) -> Any:
    """Biases and scales start as 0, 1 or 1e-6, which would hide a kernel that ignores them."""
    for each in model.parameters():
        if each.dim() == 1:
            each.add_(torch.randn_like(each), alpha=0.1)
    return model

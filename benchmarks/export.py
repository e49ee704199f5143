"""Exports a model to ONNX. Runs in the PyTorch environment that scripts/torch-env.sh makes."""

import argparse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from networks import NETWORKS

Tensors = dict[str, torch.Tensor]


@dataclass
class Export:
    model: torch.nn.Module
    inputs: Tensors
    outputs: list[str]
    # The names of each input's dynamic axes.
    axes: dict[str, dict[int, str]] = field(default_factory=dict)


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Gives a model with keyword arguments and a record of results the signature that exporters want."""

    def __init__(self, model: torch.nn.Module, inputs: Tensors, outputs: list[str], **options: Any) -> None:
        super().__init__()
        self.model, self.names, self.outputs, self.options = model, list(inputs), outputs, options

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = self.model(**dict(zip(self.names, tensors, strict=True)), **self.options)
        return tuple(results[name] for name in self.outputs)


class WithCache(torch.nn.Module):  # type: ignore[misc]
    """A language model whose key-value cache goes in and out as tensors."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def ones(*shape: int) -> torch.Tensor:
    return torch.ones(shape, dtype=torch.int64)


def resnet18() -> Export:
    import torchvision

    # timm's ResNet-18 has torchvision's structure and parameter names.
    model = torchvision.models.resnet18()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return Export(model, {"pixel_values": torch.zeros(1, 3, 224, 224)}, ["logits"])


def resnet50() -> Export:
    model = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    return Export(model, {"pixel_values": torch.zeros(1, 3, 224, 224)}, ["logits"])


def bert() -> Export:
    model = transformers.BertModel.from_pretrained("google-bert/bert-base-uncased")
    inputs = {name: ones(2, 9) for name in ("input_ids", "attention_mask", "token_type_ids")}
    inputs["attention_mask"][1, 5:] = 0
    outputs = ["last_hidden_state", "pooler_output"]
    axes = {name: {0: "batch", 1: "tokens"} for name in inputs}
    return Export(Flat(model, inputs, outputs), inputs, outputs, axes)


def vit() -> Export:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    inputs = {"pixel_values": torch.zeros(2, 3, 224, 224)}
    return Export(Flat(model, inputs, ["logits"]), inputs, ["logits"], {"pixel_values": {0: "batch"}})


def whisper() -> Any:
    return transformers.WhisperModel.from_pretrained("openai/whisper-tiny")


def whisper_encoder() -> Export:
    inputs, outputs = {"input_features": torch.zeros(2, 80, 3000)}, ["last_hidden_state"]
    return Export(Flat(whisper().encoder, inputs, outputs), inputs, outputs, {"input_features": {0: "batch"}})


def whisper_decoder() -> Export:
    inputs = {"input_ids": ones(2, 5), "encoder_hidden_states": torch.zeros(2, 20, 384)}
    outputs = ["last_hidden_state"]
    axes = {"input_ids": {0: "batch", 1: "tokens"}, "encoder_hidden_states": {0: "batch", 1: "frames"}}
    return Export(Flat(whisper().decoder, inputs, outputs, use_cache=False), inputs, outputs, axes)


def distilgpt2() -> Export:
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")
    heads, layers = model.config.n_head, model.config.n_layer
    names = [f"{layer}.{kind}" for layer in range(layers) for kind in ("key", "value")]
    past = {f"past.{name}": torch.zeros(2, heads, 4, model.config.n_embd // heads) for name in names}
    inputs = {"input_ids": ones(2, 3), "attention_mask": ones(2, 7), **past}
    inputs["attention_mask"][1, 0] = 0
    axes = {"input_ids": {0: "batch", 1: "tokens"}, "attention_mask": {0: "batch", 1: "total"}}
    axes |= {name: {0: "batch", 2: "past"} for name in past}
    return Export(WithCache(model), inputs, ["logits", *(f"present.{name}" for name in names)], axes)


MODELS = {
    make.__name__.replace("_", "-"): make
    for make in (resnet18, resnet50, bert, vit, whisper_encoder, whisper_decoder, distilgpt2)
}


def untrained(name: str) -> Export:
    """A network with seeded weights: speed does not depend on training."""
    import torchvision

    torch.manual_seed(0)
    if name in NETWORKS:
        model, shape = NETWORKS[name]()
        return Export(model, {"input": torch.zeros(shape)}, ["output"])

    architecture, *sizes = name.split("-")
    batch, side = map(int, sizes or (1, 224))
    model = torchvision.models.get_model(architecture)
    # Fresh biases are zero and fresh scales one, which an exporter would drop or merge.
    for parameter in model.parameters():
        if parameter.squeeze().dim() == 1:
            parameter += 0.1 * torch.randn_like(parameter)
    # Statistics of a real batch keep the activations from fading into denormals.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    model.train()(torch.randn(2, 3, 224, 224))
    return Export(model, {"pixel_values": torch.zeros(batch, 3, side, side)}, ["logits"])


def write(export: Export, exporter: str, path: Path) -> None:
    options: dict[str, Any] = {"dynamo": False, "opset_version": 17, "dynamic_axes": export.axes}
    if exporter == "dynamo":
        shapes = torch.export.ShapesCollection()
        for name, axes in export.axes.items():
            shapes[export.inputs[name]] = axes
        nested = shapes.dynamic_shapes(export.model, tuple(export.inputs.values()))
        options = {"dynamo": True, "dynamic_shapes": nested, "external_data": False}
    torch.onnx.export(
        export.model.eval(),
        tuple(export.inputs.values()),
        str(path),
        input_names=list(export.inputs),
        output_names=export.outputs,
        **options,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "name", help=f"{', '.join([*MODELS, *NETWORKS])}, or torchvision's ARCHITECTURE[-BATCH-SIDE]"
    )
    parser.add_argument("exporter", choices=["torchscript", "dynamo"])
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    partial = arguments.output.with_suffix(".partial")
    with torch.no_grad():
        export = MODELS[arguments.name]() if arguments.name in MODELS else untrained(arguments.name)
        write(export, arguments.exporter, partial)
    partial.rename(arguments.output)


if __name__ == "__main__":
    main()

"""Exports a pretrained ResNet to ONNX. Runs in the PyTorch environment that scripts/torch-env.sh makes."""

import argparse
from pathlib import Path

import torch
import torchvision
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file


def resnet18() -> torch.nn.Module:
    # timm's ResNet-18 has torchvision's structure and parameter names.
    model = torchvision.models.resnet18()
    model.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return model


def resnet50() -> torch.nn.Module:
    from transformers import ResNetForImageClassification

    return ResNetForImageClassification.from_pretrained("microsoft/resnet-50")


MODELS = {"resnet18": resnet18, "resnet50": resnet50}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=MODELS)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    partial = arguments.output.with_suffix(".partial")
    torch.onnx.export(
        MODELS[arguments.name]().eval(),
        (torch.zeros(1, 3, 224, 224),),
        str(partial),
        input_names=["pixel_values"],
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
    )
    partial.rename(arguments.output)


if __name__ == "__main__":
    main()

"""Download the test model, convert it to DIR/model.gguf unless that exists, and print the path."""

import argparse
from pathlib import Path

REPOSITORY = "HuggingFaceTB/SmolLM2-360M-Instruct"
FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def build(target):
    from huggingface_hub import hf_hub_download

    from tests.support.real_model.to_gguf import convert

    files = {name: Path(hf_hub_download(REPOSITORY, name)) for name in FILES}
    target.parent.mkdir(parents=True, exist_ok=True)
    # An interrupted build must not be mistaken for a finished one.
    partial = target.with_suffix(".partial")
    convert(REPOSITORY, files, partial)
    partial.replace(target)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.support.real_model", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    target = parser.parse_args().folder.absolute() / "model.gguf"
    if not target.exists():
        build(target)
    print(target)


if __name__ == "__main__":
    main()

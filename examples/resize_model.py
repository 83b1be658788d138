"""Fit a language model to the tokenizer that `tokenmill extend` or `prune` made from its own.

    python examples/resize_model.py MODEL TOKENIZER_FOLDER OUTPUT_FOLDER

It needs torch and transformers. Only the rows of the embeddings and of the output layer change.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def sources_of_rows(id_map):
    """For each new id, the old ids whose rows it gets the mean of."""
    if "new_ids" in id_map:  # from prune, in the order of the new ids
        return [[int(old_id)] for old_id in id_map["new_ids"]]
    kept = [[old_id] for old_id in range(id_map["old_vocab_size"])]
    return kept + list(id_map["old_ids"].values())


def parameters_by_token(model):
    head = model.get_output_embeddings()
    found = [model.get_input_embeddings().weight, head.weight, head.bias]
    return [parameter for parameter in found if parameter is not None]


@torch.no_grad()
def resize(model, sources):
    rows = [
        torch.stack([old[ids].mean(0) for ids in sources]) for old in parameters_by_token(model)
    ]
    model.resize_token_embeddings(len(sources), mean_resizing=False)
    for parameter, new in zip(parameters_by_token(model), rows, strict=True):
        parameter.copy_(new)


def renumber_special_tokens(model, new_ids):
    for config in (model.config, model.generation_config):
        for name in ("bos_token_id", "eos_token_id", "pad_token_id"):
            if isinstance(old := getattr(config, name, None), list):
                setattr(config, name, [new_ids[str(old_id)] for old_id in old])
            elif old is not None:
                setattr(config, name, new_ids[str(old)])


def main(model_name, tokenizer_folder, output):
    id_map = json.loads(Path(tokenizer_folder, "id_map.json").read_text())
    old_tokenizer = AutoTokenizer.from_pretrained(model_name)
    if max(old_tokenizer.get_vocab().values()) + 1 != id_map["old_vocab_size"]:
        sys.exit(f"{tokenizer_folder} was not made from the tokenizer of {model_name}")
    model = AutoModelForCausalLM.from_pretrained(model_name)
    resize(model, sources_of_rows(id_map))
    if "new_ids" in id_map:
        renumber_special_tokens(model, id_map["new_ids"])
    model.save_pretrained(output)
    # Some roles, such as GPT-2's bos_token, come from the model's class and are in no file.
    roles = old_tokenizer.special_tokens_map
    AutoTokenizer.from_pretrained(tokenizer_folder, **roles).save_pretrained(output)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])

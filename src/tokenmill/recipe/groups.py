"""The groups of options, and which of them each command takes."""

# A command takes the options of its groups. These are the groups' titles, in the manual's order.
GROUPS = {
    "train": "the vocabulary",
    "syllables": "the syllable model",
    "rules": "the model, pre-tokenizer and special tokens",
    "like": "following another tokenizer",
    "encode": "token files",
    "tokens": "separators and the number of tokens",
    "origins": "the documents' origins",
    "chat": "conversations, with --chat",
    "template": "the template of --chat",
    "build": "training in a build",
    "mix": "the result of a mix",
    "report": "reports",
    "extend": "extending",
    "prune": "pruning",
    "read": "reading the input",
    "choose": "filtering, cleaning and deduplicating",
    "budget": "limiting the input",
    "run": "running",
    "cluster": "running on a cluster",
    "track": "logging to Weights & Biases",
    "load": "a tokenizer file that does not store them",
    "layers": "recipes and presets",
}
TRAINING_GROUPS = ("train", "syllables", "rules", "like")
MODEL_GROUPS = ("syllables",)  # those that only some models have
SOURCE_GROUPS = ("read", "choose", "budget")
ENCODING_GROUPS = ("encode", "tokens", "chat")
COUNT_TOKENS = "count_tokens"  # what `count` is with -t, when it has other options and another job
GROUPS_OF_COMMAND = {
    "build": (
        *TRAINING_GROUPS,
        *ENCODING_GROUPS,
        "origins",
        "build",
        *SOURCE_GROUPS,
        "run",
        "cluster",
        "track",
    ),
    "count": ("rules", "like", *SOURCE_GROUPS, "run", "cluster"),
    COUNT_TOKENS: ("tokens", "chat", "template", *SOURCE_GROUPS, "run", "cluster"),
    "train": (*TRAINING_GROUPS, *SOURCE_GROUPS, "run", "cluster", "track"),
    "encode": (*ENCODING_GROUPS, "origins", "template", *SOURCE_GROUPS, "run", "cluster"),
    "mix": ("mix", "run", "cluster"),
    **{name: (name, *SOURCE_GROUPS, "run") for name in ("report", "extend", "prune")},
}

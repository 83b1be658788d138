"""--like, against transformers: its ids, roles and pairs, and `train_new_from_iterator`."""

import json
import random
from pathlib import Path

import pytest
import tokenizers

import oracle
import tokenmill
from bpe_styles import ADDED, STYLES, greek, load_json, save_style
from samples import ASCII_PARTS, EOT, OTHER_PARTS, merges_of, prose, random_text, write
from sizes import set_sizes
from stand_in_cluster import StandIn
from tokenmill import InputError, UsageError
from tokenmill.tokenizer.tokenizer import engine_of

TEXTS = greek(150, seed=5)
TEMPLATE = "{% for m in messages %}<|start|>{{ m.content }}<tool call>{% endfor %}"
KEPT = ("normalizer", "pre_tokenizer", "decoder")


def odd_texts(count=100):
    rng = random.Random(0)
    parts = [*ASCII_PARTS, *OTHER_PARTS, "▁", "ετα", "οι"]
    return [random_text(rng, parts, rng.randint(1, 40)) for _ in range(count)]


def like(original, output="new", **options):
    options = {"texts": TEXTS, "vocab_size": 600} | options
    return tokenmill.train(None, output, like=original, **options)


def auto(folder):
    return pytest.importorskip("transformers").AutoTokenizer.from_pretrained(folder)


def frame(tokenizer):
    """All that transformers shows of a tokenizer besides its vocabulary."""
    pair = dict(tokenizer([""], [""]))
    pair["input_ids"] = tokenizer.convert_ids_to_tokens(pair["input_ids"][0])
    specials = sorted(tokenizer.all_special_tokens)
    return pair, tokenizer.special_tokens_map, specials, tokenizer.chat_template


def assert_follows(original, new, ours):
    assert engine_of(ours).name == "native"
    assert frame(new) == frame(original)
    assert len(new) == len(ours)
    texts = [*TEXTS[:5], *odd_texts(), " a ".join(list(ours.special_tokens)[:5])]
    for first, second in zip(texts, reversed(texts), strict=True):
        options = {"add_special_tokens": True, "special_text": "parse"}
        assert new(first).input_ids == ours.encode(first, **options)
        assert new(first, second).input_ids == ours.encode(first, second, **options)


@pytest.mark.parametrize("style", STYLES)
def test_a_bpe_style_gets_a_new_vocabulary_and_keeps_the_rest(style):
    save_style(style)
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": TEMPLATE}
    write(f"{style}/tokenizer_config.json", json.dumps(config | {"eos_token": EOT}))
    ours = like(style)
    assert len(ours) == 600
    assert_follows(auto(style), auto("new"), ours)
    old, new = load_json(f"{style}/tokenizer.json"), load_json("new/tokenizer.json")
    assert [new[key] for key in KEPT] == [old[key] for key in KEPT]
    for key in ("ignore_merges", "byte_fallback", "fuse_unk"):
        assert new["model"][key] == old["model"][key]
    assert ours.count_tokens(TEXTS[0]) < tokenmill.load(style).count_tokens(TEXTS[0])
    if new["padding"]:
        assert new["padding"]["pad_id"] == ours.token_to_id("<pad>")


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "bert"},
        {"preset": "t5"},
        {"model": "word"},
        {"model": "unigram", "byte_fallback": True, "specials_at": "last"},
        {"pattern": "deepseek", "normalize": "nfc", "bos": "<s>", "template": "<s> $A"},
    ],
    ids=str,
)
def test_one_of_our_own_comes_out_as_its_options_would_make_it(options):
    tokenmill.train(None, "old", texts=prose(100), vocab_size=380, **options)
    ours = like("old")
    assert_follows(auto("old"), auto("new"), ours)
    direct = tokenmill.train(texts=TEXTS, vocab_size=600, **options)
    assert ours.get_vocab() == direct.get_vocab()


def test_a_bert_has_no_end_token_so_its_sep_separates_documents():
    tokenmill.train(None, "bert", texts=prose(100), vocab_size=380, preset="bert")
    options = {"texts": TEXTS, "val_fraction": 0}
    built = tokenmill.build(None, "built", like="bert", vocab_size=600, **options)
    encoded = tokenmill.encode(None, "built", "encoded", **options)
    auto_tokenizer = auto("built/tokenizer")
    expected = [ids[1:] for ids in auto_tokenizer(TEXTS).input_ids]  # without [CLS]
    assert [ids.tolist() for ids in built] == [ids.tolist() for ids in encoded] == expected


@pytest.mark.parametrize("style", ["ours", "llama3", "roberta"])
def test_merges_are_those_of_train_new_from_iterator(style):
    transformers = pytest.importorskip("transformers")
    file = f"{save_style(style)}/tokenizer.json"
    original = transformers.PreTrainedTokenizerFast(tokenizer_file=file)
    theirs = original.train_new_from_iterator(TEXTS, 600, show_progress=False)
    # It drops the added tokens that are not special, and so has room for more merges.
    ours = like(original, vocab_size=600 + (style == "llama3"))
    assert merges_of(ours) == merges_of(tokenmill.load(theirs))


HUB_MODELS = [
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", HUB_MODELS)
def test_a_model_of_the_hub(name, hub_model):
    hub_model(name)
    ours = like(name)
    assert_follows(auto(name), auto("new"), ours)
    assert like(auto(name), None).get_vocab() == ours.get_vocab()
    own_class = type(auto(name)).from_pretrained("new")
    assert own_class(TEXTS[0] + "☃").input_ids == auto("new")(TEXTS[0] + "☃").input_ids


def config_of(class_name, start, end):
    config = {"tokenizer_class": class_name, "eos_token": end, "chat_template": TEMPLATE}
    return config | {"bos_token": start, "add_bos_token": start is not None}


CONFIGS = {
    "llama3": config_of("PreTrainedTokenizerFast", "<|begin_of_text|>", "<|end_of_text|>"),
    "qwen": config_of("Qwen2Tokenizer", None, "<|im_end|>"),
    "deepseek": config_of(
        "PreTrainedTokenizerFast", "<｜begin▁of▁sentence｜>", "<｜end▁of▁sentence｜>"
    ),
    "mistral": config_of("LlamaTokenizer", "<s>", "</s>") | {"legacy": False},
    "llama2-style": config_of("LlamaTokenizer", "<s>", "</s>") | {"legacy": True},
    "gemma-style": config_of("GemmaTokenizer", "<s>", "</s>"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_a_published_file(name, reference_data, heldout):
    import pyarrow as pa

    with pa.input_stream(reference_data / f"tokenizers/{name}.json.zst") as stream:
        file = tokenizers.Tokenizer.from_buffer(stream.read())
    # These were converted from their makers' files, and lack the published ones' start token.
    if start := CONFIGS[name]["bos_token"]:
        file.post_processor = tokenizers.processors.TemplateProcessing(
            f"{start} $A", f"{start} $A {start}:1 $B:1", [(start, file.token_to_id(start))]
        )
    write("old/tokenizer.json", file.to_str().encode())
    write("old/tokenizer_config.json", json.dumps(CONFIGS[name]))
    texts = heldout[::6]
    original = auto("old")
    ours = like("old", texts=texts, vocab_size=8000)
    assert_follows(original, auto("new"), ours)
    if name in ("llama3", "qwen", "deepseek"):
        dropped = sum(not token.special for token in original.added_tokens_decoder.values())
        theirs = original.train_new_from_iterator(texts, 8000 - dropped, show_progress=False)
        assert merges_of(ours) == merges_of(tokenmill.load(theirs))


def test_added_tokens_keep_their_flags_and_their_end_of_the_vocabulary():
    def add(file):
        entries = [
            {"content": "<mask>", "special": True, "lstrip": True},
            {"content": "    ", "special": False},
            {"content": "é", "special": False},
        ]
        for entry in entries:
            size = len(file["model"]["vocab"])
            token_id = file["model"]["vocab"].setdefault(entry["content"], size)
            file["added_tokens"].append({"id": token_id} | ADDED | entry)

    ours = like(save_style("llama2", add), special="<new>")
    assert ours.special_tokens == {"<unk>": 0, "<s>": 1, EOT: 2, "<mask>": 598, "<new>": 599}
    added = load_json("new/tokenizer.json")["added_tokens"]
    assert [token["content"] for token in added] == list(ours.special_tokens)
    assert added[3]["lstrip"]


def test_roles_and_the_chat_template_can_be_replaced():
    write("chat.jinja", TEMPLATE)
    ours = like(save_style("llama3"), eos="<|start|>", pad="<pad>", chat_template="chat.jinja")
    new = auto("new")
    assert (new.eos_token, new.pad_token, new.chat_template) == ("<|start|>", "<pad>", TEMPLATE)
    assert (ours.eos_id, ours.pad_id) == (new.eos_token_id, 599)
    assert like("new", "again", pad="none").pad_token is None
    assert tokenmill.train(texts=TEXTS, recipe="again/recipe.json").pad_token is None


@pytest.mark.parametrize("style", ["llama3", "mistral"])
def test_the_end_role_can_be_taken_away(style):
    ours = like(save_style(style), eos="none")
    assert ours.eos_token is auto("new").eos_token is None
    assert ours.get_vocab() == like(style, None).get_vocab()


@pytest.mark.parametrize("style", ["llama3", "mistral"])
def test_counts_recipes_sweeps_and_a_cluster_give_the_same(style, monkeypatch):
    ours = like(save_style(style))
    tokenmill.count(None, "counts.parquet", texts=TEXTS, like=style)
    assert like(style, None, texts=None, counts="counts.parquet") == ours
    assert tokenmill.train(texts=TEXTS, recipe="new/recipe.json") == ours
    like(style, "sweep", vocab_size=[600, 640])
    assert tokenmill.load("sweep/600") == ours
    write("in.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    assert tokenmill.train("in.jsonl", like=style, vocab_size=600, cluster="stand-in") == ours
    with pytest.raises(UsageError, match="the counts were split by"):
        like(save_style("roberta"), None, texts=None, counts="counts.parquet")


@pytest.mark.parametrize("style", ["llama3", "llama2", "mistral"])
def test_build_cuts_a_long_document_without_changing_an_id(style, small_tasks):
    text = " ".join(TEXTS + odd_texts(300))
    write("long.txt", text.encode())
    data = tokenmill.build(
        "long.txt", "data", like=save_style(style), vocab_size=900, val_fraction=0
    )
    theirs = oracle.encoder("data/tokenizer/tokenizer.json")
    assert data[0].tolist() == [*theirs(text), data.tokenizer.eos_id]


def test_a_model_that_splits_no_text_learns_words_and_indentation():
    ours = like(save_style("mistral"), texts=[*TEXTS, *["if x:\n        go 2024 on"] * 99])
    assert ours.tokens("go 2024 on") == ["▁go", "▁", "2", "0", "2", "4", "▁on"]
    assert ours.tokens("x:\n        go") == ["▁x", ":", "\n▁▁▁▁▁▁▁", "▁go"]


def test_it_overrides_a_preset_but_not_a_flag():
    ours = like(save_style("llama3"))
    assert like("llama3", None, preset="bert") == ours
    for options in ({"model": "bpe"}, {"pattern": "gpt2"}, {"superwords": 9}, {"unk": "<u>"}):
        with pytest.raises(UsageError, match="cannot go with `like`"):
            like("llama3", None, **options)


def test_what_no_trainer_makes_is_refused_before_any_output():
    def split_otherwise(file):
        file["pre_tokenizer"] = {"type": "UnicodeScripts"}

    with pytest.raises(InputError, match="cannot follow ours: it splits with UnicodeScripts"):
        like(save_style("ours", split_otherwise))
    with pytest.raises(UsageError, match="no room"):
        like(save_style("llama3"), vocab_size=258)
    assert not Path("new").exists()


@pytest.mark.parametrize(
    ("to", "name", "options"),
    [
        ("sentencepiece", "old.model", {"model": "char-bpe", "byte_fallback": True}),
        ("gguf", "old.gguf", {"pattern": "llama3"}),
        ("merges-bin", "old.bin", {"preset": "merges-bin"}),
    ],
)
def test_a_file_of_another_format(to, name, options):
    tokenmill.export(tokenmill.train(texts=prose(100), vocab_size=500, **options), to, name)
    ours = like(name)
    assert set(ours.special_tokens) == set(tokenmill.load(name).special_tokens)
    theirs = auto("new")
    for text in odd_texts():
        assert theirs(text, add_special_tokens=False).input_ids == ours.encode(text)


def test_a_space_before_each_text_stays():
    def add_space(file):
        file["pre_tokenizer"]["add_prefix_space"] = True

    ours = like(save_style("roberta", add_space))
    assert ours.decode(ours.encode("et")) == " et"
    assert ours.encode(TEXTS[0]) == oracle.encoder("new/tokenizer.json")(TEXTS[0])


def test_a_stopped_build_resumes_only_with_the_same_original(monkeypatch):
    def build():
        return tokenmill.build("a.txt", "data", like="llama3", vocab_size=600, documents="line")

    def stop(*arguments):
        raise KeyboardInterrupt

    set_sizes(monkeypatch, checkpoint_seconds=0)
    write("a.txt", "\n".join(TEXTS).encode())
    save_style("llama3")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tokenmill.jobs.build.encode_and_write", stop)
        build()
    save_style("llama3", lambda file: file["model"].update(ignore_merges=False))
    with pytest.raises(tokenmill.OutputError, match="other files for `like`"):
        build()
    save_style("llama3")
    assert len(build())

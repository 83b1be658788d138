"""A model's folder gives the ids and roles that AutoTokenizer gives, or is refused."""

import io
import json
import random
import shutil
import warnings
from pathlib import Path

import pytest
import sentencepiece

import oracle
import tokenmill
from samples import ASCII_PARTS, EOT, OTHER_PARTS, prose, random_text, write
from tokenmill import InputError, TokenmillWarning, UsageError
from tokenmill.tokenizer.files.hf_classes import CLASSES
from tokenmill.tokenizer.tokenizer import spec_of

ROLES = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
FLAGS = ("special", "normalized", "lstrip", "rstrip", "single_word")
BERT_SPECIALS = ["[PAD]", "[CLS]", "[SEP]", "[MASK]"]


def auto(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(str(folder))


def assert_same(ours, theirs, more_texts=()):
    spec = spec_of(ours)
    for role in ROLES:
        expected = getattr(theirs, f"{role}_token")
        if role == "eos":  # where transformers knows none, we still take the usual one
            assert ours.eos_token == expected or (expected, ours.eos_token) == (None, EOT)
        else:
            assert spec.role(role) == expected, role
    assert spec.ids == {token: i for token, i in theirs.get_vocab().items() if token}
    added = theirs.added_tokens_decoder.values()
    assert set(ours.special_tokens) == {token.content for token in added if token.special}
    rng = random.Random(3)
    contents = [token.content for token in added]
    parts = [*ASCII_PARTS, *OTHER_PARTS, *contents[:8], *contents[-8:], "000", "The", "  "]
    parts = [p for p in parts if not set(p.encode()) & set(spec.model.unknown_bytes)]
    texts = [*prose(10), *(random_text(rng, parts, 12) for _ in range(150)), *more_texts]
    expected = theirs(texts, add_special_tokens=False)["input_ids"]
    for text, got, wanted in zip(
        texts, ours.encode_batch(texts, special_text="parse"), expected, strict=True
    ):
        assert got.tolist() == wanted, repr(text)
    if spec.original is None or spec.original[0] == "tokenizer.json":
        assert ours.encode("a text", add_special_tokens=True) == theirs.encode("a text")
        pair = ours.encode_padded(["a"], ["the"], add_special_tokens=True, pad_id=0)
        wanted = theirs(["a"], ["the"], return_token_type_ids=True)
        assert {name: rows.tolist() for name, rows in pair.items()} == dict(wanted)


def assert_same_and_copy_too(folder):
    ours, theirs = tokenmill.load(folder), auto(folder)
    assert_same(ours, theirs)
    ours.save("copy", overwrite=True)
    copy = auto("copy")
    assert_same(ours, copy)
    assert copy.encode("a text") == theirs.encode("a text")  # with the post-processor
    assert copy.chat_template == theirs.chat_template
    assert tokenmill.load("copy") == ours
    return ours


def put(folder, **files):
    for name, content in files.items():
        write(f"{folder}/{name}.json", json.dumps(content))


def sentencepiece_model(documents, **options):
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(" ".join(documents).split(". ")),
        model_writer=file,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return file.getvalue()


@pytest.fixture(scope="module")
def bare(tmp_path_factory, documents):
    """A folder for each kind of bare vocabulary."""
    root = tmp_path_factory.mktemp("bare")
    specials = ["<s>", "</s>", "<unk>", "<pad>", "<mask>"]
    specials += ["<|startoftranscript|>", "<|notimestamps|>"]
    bpe = tokenmill.train(texts=documents, vocab_size=500, pattern="none", special=specials)
    bpe.save(root / "saved")
    model = json.loads((root / "saved/tokenizer.json").read_bytes())["model"]
    write(root / "pair/vocab.json", json.dumps(model["vocab"]))
    write(root / "pair/merges.txt", "".join(f"{a} {b}\n" for a, b in model["merges"]))
    lower = [text.lower() for text in documents]
    options = {"model": "wordpiece", "eos": "none", "unk": "[UNK]", "special": BERT_SPECIALS}
    pieces = tokenmill.train(texts=lower, vocab_size=300, **options)
    write(root / "lines/vocab.txt", "".join(f"{token}\n" for token in spec_of(pieces).tokens))
    unigram = sentencepiece_model(
        documents, vocab_size=150, pad_id=0, eos_id=1, unk_id=2, bos_id=-1
    )
    write(root / "t5/spiece.model", unigram)
    write(root / "xlmr/sentencepiece.bpe.model", sentencepiece_model(documents, vocab_size=150))
    llama = sentencepiece_model(
        documents,
        vocab_size=450,
        model_type="bpe",
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        control_symbols=["[INST]"],
    )
    write(root / "llama/tokenizer.model", llama)
    return root


def folder_for(bare, name):
    """Copy the bare vocabulary that suits a class."""
    kinds = {"T5": "t5", "XLMRoberta": "xlmr", "Llama": "llama", "Gemma": "llama"}
    usual = "lines" if name in CLASSES and CLASSES[name].model == "WordPiece" else "pair"
    kinds["Qwen3_5"] = "saved"  # transformers opens no bare vocabulary with this class
    return shutil.copytree(bare / kinds.get(name.removesuffix("Tokenizer"), usual), "model")


@pytest.mark.parametrize("name", CLASSES)
def test_each_class_with_a_bare_vocabulary_and_then_with_tokenizer_json(bare, name):
    folder = folder_for(bare, name)
    put(folder, tokenizer_config={"tokenizer_class": name})
    assert_same_and_copy_too(folder)
    # The class ignores what the file says about normalizing and splitting.
    document = json.loads(Path("copy/tokenizer.json").read_bytes())
    put(folder, tokenizer=document | {"normalizer": {"type": "NFKD"}, "pre_tokenizer": None})
    assert_same(tokenmill.load(folder), auto(folder))
    other = {"type": "BertProcessing", "cls": ["a", 7], "sep": ["b", 8]}
    put(folder, tokenizer=document | {"post_processor": other})
    assert_same(tokenmill.load(folder), auto(folder))


def test_whispers_prompt_has_the_language_and_the_task_of_its_config(bare):
    folder = folder_for(bare, "WhisperTokenizer")
    vocab = json.loads(Path(folder, "vocab.json").read_bytes())
    names = ["startoftranscript", "en", "zh", "transcribe", "notimestamps"]
    for name in ("startoftranscript", "notimestamps"):  # a language's id follows from the first's
        vocab[f"<{name}>"] = vocab.pop(f"<|{name}|>")
    added = {f"<|{name}|>": token_id for token_id, name in enumerate(names, len(vocab))}
    config = {"tokenizer_class": "WhisperTokenizer", "language": "zh", "task": "transcribe"}
    put(folder, vocab=vocab, added_tokens=added, tokenizer_config=config)
    assert_same(tokenmill.load(folder), auto(folder))
    put(folder, tokenizer_config=config | {"language": "Chinese"})
    with pytest.warns(TokenmillWarning, match="will leave out the language"):
        tokenmill.load(folder)


def random_configs(rng, name):
    def token(content):
        return {"content": content} | {flag: rng.random() < 0.3 for flag in FLAGS}

    def some(items):
        return {key: value for key, value in items.items() if rng.random() < 0.4}

    switches = ["add_prefix_space", "do_lower_case", "strip_accents", "tokenize_chinese_chars"]
    config = some({key: rng.random() < 0.5 for key in [*switches, "legacy"]})
    config |= some(
        {
            "eos_token": "<end>",
            "pad_token": token("<fill>") | {"__type": "AddedToken"},
            "image_token": "<image>",
            "additional_special_tokens": ["<x>", "<y>"],
            "added_tokens_decoder": {"9001": token("<end>"), "9000": token("xyz")},
        }
    )
    # XLM-R makes it a piece, which tokenizers would match inside a word too, and we never.
    mask = token("<gap>") | {"single_word": False}
    roles = some({"eos_token": "<stop>", "mask_token": mask, "bos_token": "<go>"})
    files = some({"special_tokens_map": roles, "added_tokens": {"<x>": 9003, "qq": 9002}})
    if "added_tokens_decoder" in config:
        config.setdefault("eos_token", "<end>")
    return files | {"tokenizer_config": config | {"tokenizer_class": name}}


@pytest.mark.filterwarnings("ignore:.*which transformers ignores")
@pytest.mark.parametrize("has_file", [False, True])
@pytest.mark.parametrize(
    "name", ["GPT2", "Qwen2", "Roberta", "Bert", "MPNet", "T5", "XLMRoberta", "Llama"]
)
def test_the_configs_overrule_each_other_as_in_transformers(bare, name, has_file):
    name += "Tokenizer"
    rng = random.Random(name + str(has_file))
    for _ in range(3):
        shutil.rmtree("model", ignore_errors=True)
        folder = folder_for(bare, name)
        chosen = name
        if has_file:
            put(folder, tokenizer_config={"tokenizer_class": name})
            auto(folder).backend_tokenizer.save(f"{folder}/tokenizer.json")
            chosen = rng.choice([name, f"{name}Fast", "PreTrainedTokenizerFast"])
        put(folder, **random_configs(rng, chosen))
        assert_same(tokenmill.load(folder), auto(folder))


@pytest.mark.parametrize(
    ("named", "model_type"),
    [
        (None, "roberta"),
        (None, "qwen3"),
        (None, "olmo2"),
        ("GPT2Tokenizer", "olmo2"),
        ("GPT2Tokenizer", "llama"),
        ("GPT2Tokenizer", "roberta"),
        ("GPT2Tokenizer", "qwen2"),
        ("LlamaTokenizerFast", "llama"),
        ("PreTrainedTokenizerFast", "qwen2"),
        ("PreTrainedTokenizerFast", "gpt2"),
    ],
)
def test_the_class_is_the_one_that_transformers_chooses(bare, named, model_type):
    shutil.copytree(bare / "saved", "model")
    put("model", tokenizer_config={"tokenizer_class": named}, config={"model_type": model_type})
    assert_same_and_copy_too("model")


@pytest.mark.parametrize("kind", ["llama", "xlmr"])
@pytest.mark.parametrize("legacy", [False, True])
def test_added_tokens_beside_a_sentencepiece_model_of_no_class(bare, kind, legacy):
    data = next((bare / kind).iterdir()).read_bytes()
    size = len(tokenmill.load(write("model/tokenizer.model", data)))
    put("model", added_tokens={"<new>": size}, tokenizer_config={"legacy": legacy})
    assert assert_same_and_copy_too("model").token_to_id("<new>") == size


def test_added_tokens_beside_a_pair_of_no_class(bare):
    shutil.copytree(bare / "pair", "model")
    put("model", added_tokens={"<new>": 500})
    assert tokenmill.load("model", pattern="gpt2").encode("<new>") == [500]


def test_a_file_that_is_right_keeps_its_bytes_and_fingerprint(bare):
    folder = folder_for(bare, "Qwen2Tokenizer")
    put(folder, tokenizer_config={"tokenizer_class": "Qwen2Tokenizer"})
    auto(folder).save_pretrained("theirs")
    ours = tokenmill.load("theirs")
    ours.save("copy")
    assert Path("copy/tokenizer.json").read_bytes() == Path("theirs/tokenizer.json").read_bytes()
    assert ours == tokenmill.load("theirs/tokenizer.json")


def test_a_file_that_is_named_gives_the_ids_of_tokenizers_and_the_folders_roles(bare):
    shutil.copytree(bare / "saved", "model")
    put("model", tokenizer_config={"add_prefix_space": True}, config={"model_type": "roberta"})
    ours = tokenmill.load("model/tokenizer.json")
    assert ours.encode("the river") == oracle.encoder("model/tokenizer.json")("the river")
    assert ours.encode("the river") != tokenmill.load("model").encode("the river")
    assert ours.eos_token == "</s>"


def test_the_end_token_of_the_special_tokens_map(bare):
    shutil.copytree(bare / "saved", "model")
    put("model", tokenizer_config={}, special_tokens_map={"eos_token": "</s>"})
    dataset = tokenmill.encode(texts=["a"], tokenizer="model", output="out", val_fraction=0)
    assert dataset[0][-1] == auto("model").eos_token_id


def test_a_data_sets_copy_keeps_every_role(bare):
    folder = folder_for(bare, "RobertaTokenizer")
    put(folder, config={"model_type": "roberta"})
    options = {"add_bos": True, "val_fraction": 0}
    dataset = tokenmill.encode(texts=["a text"], tokenizer=folder, output="out", **options)
    assert dataset[0].tolist() == auto(folder).encode("a text")
    assert_same(dataset.tokenizer, auto(folder))
    texts = ["a", "a longer text"]
    assert auto("out/tokenizer")(texts, padding=True) == auto(folder)(texts, padding=True)


def test_a_data_sets_copy_is_taken_as_it_is_whatever_its_config_lists(tokenizer):
    tokenmill.encode(texts=["a"], tokenizer=tokenizer, output="out", val_fraction=0)
    config = json.loads(Path("out/tokenizer/tokenizer_config.json").read_bytes())
    listed = {"700": {"content": "<late>", "special": True}}
    put("out/tokenizer", tokenizer_config=config | {"added_tokens_decoder": listed})
    assert tokenmill.TokenDataset("out").tokenizer == tokenmill.load("out") == tokenizer


def test_every_chat_template_is_kept(bare):
    shutil.copytree(bare / "saved", "model")
    write("model/chat_template.jinja", "{{ 1 }}")
    write("model/additional_chat_templates/tools.jinja", "{{ 2 }}")
    assert_same_and_copy_too("model")
    assert auto("copy").chat_template == {"default": "{{ 1 }}", "tools": "{{ 2 }}"}


@pytest.mark.parametrize("kind", ["pair", "lines", "llama"])
def test_a_bare_vocabulary_of_an_unknown_class_is_refused(bare, kind):
    shutil.copytree(bare / kind, "model")
    put("model", tokenizer_config={"tokenizer_class": "NovelTokenizer"})
    with pytest.raises(InputError, match=r"class NovelTokenizer .* not known"):
        tokenmill.load("model")


def test_a_class_that_only_transformers_knows_is_pointed_out(bare):
    shutil.copytree(bare / "saved", "model")
    put("model", tokenizer_config={"tokenizer_class": "CLIPTokenizerFast"})
    with pytest.warns(TokenmillWarning, match="CLIPTokenizer may give other ids"):
        assert tokenmill.load("model").encode("a") == tokenmill.load(bare / "saved").encode("a")


def test_a_pair_without_a_config_has_gpt2s_pattern_and_no_leftover_end_token(bare):
    with pytest.warns(TokenmillWarning, match="as GPT-2 does"):
        ours = tokenmill.load(bare / "pair")
    assert ours == tokenmill.load(bare / "pair", pattern="gpt2")
    assert ours.eos_token is None


def test_a_pattern_may_not_contradict_the_class(bare):
    folder = folder_for(bare, "Qwen2Tokenizer")
    put(folder, config={"model_type": "qwen2"})
    assert tokenmill.load(folder, pattern="qwen2") == tokenmill.load(folder)
    with pytest.raises(UsageError, match="its own pattern"):
        tokenmill.load(folder, pattern="gpt2")


def test_a_cased_vocabulary_is_not_lowercased_for_want_of_a_config(bare):
    lines = (bare / "lines/vocab.txt").read_text()
    write("model/vocab.txt", lines + "".join(f"{letter}\n" for letter in "ABCDEFGHT"))
    with pytest.warns(TokenmillWarning, match="a cased BERT"):
        assert tokenmill.load("model/vocab.txt").tokens("T") == ["T"]
    put("model", config={"model_type": "bert"})
    with pytest.raises(InputError, match="do_lower_case"):
        tokenmill.load("model")
    put("model", tokenizer_config={"do_lower_case": False})
    assert_same_and_copy_too("model")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config", []),
        ("added_tokens", {"a": "b"}),
        ("special_tokens_map", {"pad_token": "\ud800"}),
        ("special_tokens_map", {"eos_token": {"content": 1}}),
        ("tokenizer_config", {"added_tokens_decoder": {"x": {}}}),
    ],
)
def test_a_damaged_config_is_named(bare, name, content):
    shutil.copytree(bare / "saved", "model")
    put("model", **{name: content})
    with pytest.raises(InputError, match=f"model/{name}.json is damaged"):
        tokenmill.load("model")


def assert_right_or_refused_without_each_file(folder, more_texts=()):
    assert_same(tokenmill.load(folder), auto(folder), more_texts)
    for path in sorted(Path(folder).iterdir()):
        path.rename("removed")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", TokenmillWarning)
                ours = tokenmill.load(folder)
        except InputError as error:
            assert "do_lower_case" in str(error), path.name
        else:
            assert_same(ours, auto(folder), more_texts)
        Path("removed").rename(path)


@pytest.mark.parametrize(
    ("name", "model_type"), [("RobertaTokenizer", "roberta"), ("T5Tokenizer", "t5")]
)
def test_a_small_folder_without_each_file(bare, name, model_type):
    folder = folder_for(bare, name)
    put(folder, config={"model_type": model_type})
    auto(folder).save_pretrained(folder)
    assert_right_or_refused_without_each_file(folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "google-bert/bert-base-uncased",
        "google-bert/bert-base-cased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "google-t5/t5-small",
        "google/flan-t5-small",
        "facebook/bart-large-cnn",
        "openai/whisper-tiny",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
)
def test_a_published_folder_without_each_file(name, hub_model):
    from huggingface_hub import snapshot_download

    hub_model(name)
    wanted = ["config.json", "*token*.json", "vocab.*", "merges.txt", "*.model"]
    snapshot_download(name, allow_patterns=wanted, local_dir="model")
    shutil.rmtree("model/.cache")
    assert tokenmill.load(name) == assert_same_and_copy_too("model")
    assert_right_or_refused_without_each_file("model", [f"x {'0' * n}" for n in range(40)])

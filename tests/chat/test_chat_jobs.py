"""`encode --chat`, from the shapes of records to the files of trainers."""

import json
from collections import Counter
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import pyarrow.parquet as pq
import pytest

import chats
import containers
import tokenmill
from chats import THINKING, TOOLS, TURNS, as_lines, assistant, call, system, user
from samples import files_in, write
from sizes import set_sizes, shrink_everything
from stand_in_cluster import StandIn
from tokenmill import InputError, TokenDataset, UsageError
from tokenmill.dataset.manifest import FileRecord, read_manifest
from tokenmill.dataset.writer.append import StreamWriter
from tokenmill.storage.folders import LocalFolder

pytestmark = pytest.mark.usefixtures("lasting_interpreters")
RECORDS = chats.conversations(60)
ONE = [user("a"), assistant("b")]


def examples_in(folder):
    splits = [TokenDataset(folder, split) for split in ("train", "val")]
    return [(each[i].tolist(), each.mask(i).tolist()) for each in splits for i in range(len(each))]


@pytest.fixture
def encode(model, cli, model_folder):
    """Encode records from the command line. Returns the summary, with the examples in it."""

    def run(records, *flags, name="chats.jsonl", template=None):
        write(name, records if isinstance(records, str | bytes) else as_lines(records))
        if template:
            flags += ("--chat-template", write("chat.jinja", template))
        if not any(str(flag).startswith("--val") for flag in flags):
            flags += ("--val-fraction", 0)
        flags += ("-o", "out", "--overwrite", "--json")
        outcome = cli("encode", name, "-t", model_folder, "--chat", *flags)
        if outcome.returncode:
            raise InputError(outcome.stderr)
        tokenmill.verify("out")
        examples = examples_in("out")
        shown = [chats.bracketed(model, *example) for example in examples]
        return json.loads(outcome.stdout) | {"examples": examples, "shown": shown}

    return run


def test_the_ids_are_those_of_transformers_with_one_start_token(encode, vocabulary, model):
    reference = chats.save_model("model", vocabulary, TURNS)
    summary = encode(RECORDS)
    expected = [reference.apply_chat_template(each["messages"])["input_ids"] for each in RECORDS]
    assert [ids for ids, _ in summary["examples"]] == expected
    assert all(ids.count(model.bos_id) == 1 and model.eos_id not in ids for ids in expected)
    masks = [mask for _, mask in summary["examples"]]
    assert summary["trained_tokens"] == sum(map(sum, masks))
    assert summary["trained_share"] == pytest.approx(np.concatenate(masks).mean(), abs=1e-6)
    assert summary["lengths"]["max"] == max(map(len, expected))


def test_every_shape_of_record(encode):
    said = lambda role, value: {"from": role, "value": value}  # noqa: E731
    bare_call = {"name": "weather", "arguments": {"city": "Oslo"}}
    calling = [user("a"), assistant(None, tool_calls=[{"type": "function", "function": bare_call}])]
    calling += [{"role": "tool", "content": "r"}, assistant("b")]
    two = [system("s"), *ONE, user("c\n\nd"), assistant("e")]
    pairs = [
        ({"conversations": [said("system", "s"), said("human", "a"), said("gpt", "b")]}, two[:3]),
        (
            {
                "system": "s",
                "history": [["a", "b"]],
                "instruction": "c",
                "input": "d",
                "output": "e",
            },
            two,
        ),
        ({"instruction": "a", "input": "", "output": "b"}, ONE),
        ({"messages": json.dumps(ONE), "tools": None}, ONE),
        ({"messages": {"role": ["user", "assistant"], "content": ["a", "b"]}}, ONE),
        ({"prompt": ONE[:1], "completion": ONE[1:]}, ONE),
        ({"prompt": json.dumps(ONE[:1]), "completion": json.dumps(ONE[1:])}, ONE),
    ]
    shared_gpt = [said("human", "a"), said("function_call", json.dumps(bare_call))]
    shared_gpt += [said("observation", "r"), said("gpt", "b")]
    given = [record for record, _ in pairs]
    given.append({"conversations": shared_gpt, "tools": json.dumps([TOOLS[0]["function"]])})
    plain = [{"messages": messages} for _, messages in pairs]
    plain.append({"messages": calling, "tools": TOOLS})
    assert encode(given)["shown"] == encode(plain)["shown"]


@pytest.mark.parametrize("template", [TURNS, chats.TAGGED], ids=["untagged", "tagged"])
def test_replies_in_a_prompt_are_not_trained(encode, template):
    record = {"prompt": [*ONE, user("c")], "completion": [assistant("d")]}
    (shown,) = encode([record], template=template)["shown"]
    assert shown.count("«") == 1 and "«d<|end|>" in shown


def test_a_plain_completion_gets_the_start_and_end_token_once(documents):
    model = tokenmill.train(texts=documents, vocab_size=400, bos="<s>", template="<s> $A")
    records = [{"prompt": "1+1=", "completion": end} for end in ("2", "2<|endoftext|>", "<s>")]
    tokenmill.encode(texts=records, tokenizer=model, output="out", chat=True, val_fraction=0)
    examples = examples_in("out")
    shown = [chats.bracketed(model, *example) for example in examples]
    assert shown == ["<s>1+1=«2<|endoftext|>»"] * 2 + ["<s>1+1=«<s><|endoftext|>»"]
    assert examples[2][0].count(model.bos_id) == 1


MIXED = [
    {"messages": ONE, "tools": None},
    {"messages": [user("a"), assistant("", tool_calls=[call(x=1)])], "tools": TOOLS},
    {"messages": [user("a"), assistant("", tool_calls=[call(y="z")])], "tools": None},
]


@pytest.mark.parametrize("container", ["parquet", "arrow", "json", "csv", "zip"])
def test_every_container_and_no_null_that_arrow_adds(encode, container):
    cells = [{k: json.dumps(v) if v else "" for k, v in record.items()} for record in MIXED]
    content = {
        "parquet": lambda: containers.parquet(MIXED, row_group_size=2),
        "arrow": lambda: containers.arrow_stream(MIXED),
        "json": lambda: json.dumps(MIXED, indent=1),
        "csv": lambda: containers.delimited(cells),
        "zip": lambda: containers.zipped({"a.jsonl": as_lines(MIXED).encode()}),
    }[container]()
    assert encode(content, name=f"in.{container}")["shown"] == encode(MIXED)["shown"]


def test_conversations_from_python(encode, model):
    import datasets

    expected = encode(MIXED)["examples"]
    for number, texts in enumerate([MIXED, datasets.Dataset.from_list(MIXED)]):
        tokenmill.encode(
            texts=texts, tokenizer=model, output=f"o{number}", chat=True, val_fraction=0
        )
        assert examples_in(f"o{number}") == expected


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize("flags", [[], ["--text-field", "messages"]])
def test_without_the_flag_the_error_names_it(cli, model_folder, name, flags):
    write(name, as_lines(RECORDS) if name.endswith("l") else containers.parquet(RECORDS))
    outcome = cli("encode", name, "-t", model_folder, "-o", "out", *flags)
    assert outcome.returncode == 1 and "--chat" in outcome.stderr


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ({"text": "a"}, "no conversation here"),
        ({"messages": []}, "has no messages"),
        ({"messages": "a"}, "not JSON"),
        ({"messages": ["a"]}, "message 1 is not an object"),
        ({"messages": [user("a")]}, "no reply to train on: its roles are user"),
        ({"messages": [user("a"), assistant(None)]}, "message 2 has no content"),
        ({"messages": [user([{"type": "image"}]), assistant("b")]}, "neither a string nor parts"),
        ({"messages": [user("\ud800"), assistant("b")]}, "malformed JSON"),
        ({"messages": [user("a"), assistant("", tool_calls=[{}])]}, "has no name"),
        ({"instruction": "a", "output": 4}, "'output' is not a string"),
        ({"prompt": "a", "completion": ONE}, "neither both strings"),
        ({"instruction": "a", "output": None}, "'output' is null"),
    ],
    ids=range(12),
)
def test_a_bad_record_is_placed_or_counted(encode, record, problem):
    records = [{"messages": ONE}, record]
    with pytest.raises(InputError, match=f"chats.jsonl, line 2: .*{problem}"):
        encode(records)
    summary = encode(records, "--on-error", "skip")
    assert (summary["documents"], sum(summary["skipped"].values())) == (1, 1)


def test_another_field_of_messages(encode):
    records = [{"chosen": ONE, "rejected": [], "prompt": "a"}]
    with pytest.raises(InputError, match="--text-field chosen"):
        encode(records)
    assert (
        encode(records, "--text-field", "chosen")["shown"] == encode([{"messages": ONE}])["shown"]
    )


def test_filters_see_the_conversation(encode):
    other_call = [user("a"), assistant("b", tool_calls=[call()])]
    records = [
        {"messages": ONE, "n": 1},
        {"messages": [user("<p>a</p>"), assistant("b")], "n": 2},
        {"messages": other_call, "n": 3},
        {"messages": [user("c"), assistant("d")], "n": 0},
    ]
    summary = encode(records, "--clean", "html,whitespace", "--dedup", "--where", "n > 0")
    assert summary["shown"] == encode([records[0], records[2]])["shown"]


def test_what_the_template_drops_is_counted_and_per_turn_trains_it(encode):
    messages = [user("a", name="Al"), assistant("b", reasoning="x"), user("c")]
    record = {"messages": [*messages, assistant("<think>y</think>d"), *ONE], "tools": TOOLS}
    summary = encode([record], template=THINKING)
    dropped = {f"dropped {name}": 1 for name in ("reasoning", "assistant content", "name", "tools")}
    assert summary["chat_events"] == dropped
    assert "--per-turn" in summary["warnings"][0]
    summary = encode([record], "--per-turn", template=THINKING)
    trained = [shown[shown.index("«") :] for shown in summary["shown"]]
    assert trained == [f"«{text}<|end|>\n»" for text in ("x</think>b", "y</think>d", "</think>b")]
    assert summary["chat_events"] == {"dropped name": 1, "dropped tools": 1}


def test_joined_folders_give_the_labels_of_their_masks(model):
    for name, records in (("a", RECORDS[:9]), ("b", RECORDS[9:20])):
        source = write(f"{name}.jsonl", as_lines(records))
        tokenmill.encode(source, model, name, chat=True, pack=400, val_fraction=0)
    joined = TokenDataset(["a", "b"])
    examples = examples_in("a") + examples_in("b")
    assert [joined.mask(i).tolist() for i in range(len(joined))] == [mask for _, mask in examples]
    labels = np.concatenate([window["labels"] for window in joined.windows(400, labels=True)])
    trained = [id for ids, mask in examples for id, bit in zip(ids, mask, strict=True) if bit]
    assert labels[labels != -100].tolist() == trained


def test_the_turns_of_a_conversation_stay_in_one_split_and_know_their_line(encode):
    encode(RECORDS, "--per-turn", "--val-fraction", 0.3, "--shuffle", "--keep-field", "id")
    numbers = {}
    for split in ("train", "val"):
        dataset = TokenDataset("out", split)
        numbers[split] = [int(dataset.text(i).split()[1]) for i in range(len(dataset))]
        assert [dataset.origin(i).number - 1 for i in range(len(dataset))] == numbers[split]
    assert numbers["val"] and not set(numbers["train"]) & set(numbers["val"])
    expected = {record["id"]: len(record["messages"]) // 2 for record in RECORDS}
    assert Counter(numbers["train"] + numbers["val"]) == expected


def test_variables_of_the_job_and_of_a_record(encode):
    records = [{"messages": ONE}, {"messages": ONE, "chat_template_kwargs": {"thinks": True}}]
    shown = encode(records, "--chat-variable", "thinks=false", template=THINKING)["shown"]
    assert ["<think>" in each for each in shown] == [False, True]
    dataset = TokenDataset("out")
    assert dataset.manifest["recipe"]["chat_date"] == "2025-01-01"
    assert dataset.tokenizer.render_chat(ONE) == dataset.text(1)  # its copy has the template used


def test_a_variable_or_a_marker_that_is_unknown_is_pointed_out(encode):
    summary = encode(
        RECORDS[:1],
        "--chat-variable",
        "think=false",
        template="<|x|>" + THINKING.replace("think>", "t>"),
    )
    assert summary["warnings"] == ["the chat template does not read the variable think"]
    assert summary["notes"] == ["the chat template has markers that are not added tokens: <|x|>"]


def test_spellings_and_tokens_across_an_edge_are_counted(encode):
    records = [{"messages": [user("<|end|><call>"), assistant("<call>")]}, {"messages": ONE}]
    assert encode(records)["special_spellings"] == 2
    with pytest.raises(InputError, match=r"line 1: .*<\|end\|>"):
        encode(records, "--special-text", "error")
    summary = encode([{"prompt": "a ", "completion": "the"}])
    assert summary["chat_events"] == {"tokens across an edge": 1}
    assert summary["shown"][0].startswith("a« t")


def test_long_conversations_are_skipped_or_truncated(encode, model):
    whole = encode(RECORDS)["examples"]
    summary = encode(RECORDS, "--max-length", 70)
    assert summary["examples"] == [each for each in whole if len(each[0]) <= 70]
    assert summary["skipped"] == {"over --max-length": len(whole) - summary["documents"]}

    stop = model.token_to_id("<|end|>")
    cut = [(ids[:70], mask[:70]) for ids, mask in whole]
    expected = [each for each in cut if (stop, 1) in zip(*each, strict=True)]
    summary = encode(RECORDS, "--max-length", 70, "--truncate")
    assert summary["examples"] == expected
    assert summary["skipped"] == {"no whole reply within --max-length": len(cut) - len(expected)}
    assert summary["chat_events"]["truncated"] == sum(each not in whole for each in expected) > 0


@pytest.mark.parametrize("layout", ["bin", "parquet", "olmo", "megatron-bridge"])
@pytest.mark.parametrize(
    "flags",
    [[], ["--pack", 400], ["--val-tokens", 500, "--shuffle", "--shard-tokens", 999]],
    ids=["plain", "packed", "shards"],
)
@pytest.mark.each_value_once
def test_no_layout_or_arrangement_cuts_or_changes_a_conversation(encode, layout, flags):
    # Its stop token is the one that pads.
    template = TURNS.replace("<|end|>\n", "<|endoftext|>")
    expected = encode(RECORDS, template=template)["examples"]
    summary = encode(RECORDS, "--format", layout, *flags, template=template)
    assert sorted(summary["examples"]) == sorted(expected)
    assert sum(np.sum(TokenDataset("out", split).masks[:]) for split in ("train", "val")) == sum(
        sum(mask) for _, mask in expected
    )
    on_disk = {str(path.relative_to("out")) for path in Path("out").rglob("*") if path.is_file()}
    assert on_disk == set(summary["files"])


def test_the_columns_of_parquet(encode):
    examples = encode(RECORDS, "--format", "parquet")["examples"]
    labels = [[i if m else -100 for i, m in zip(*each, strict=True)] for each in examples]
    assert pq.read_table("out/train.parquet").to_pydict() == {
        "input_ids": [ids for ids, _ in examples],
        "labels": labels,
        "attention_mask": [[1] * len(each) for each in labels],
    }
    encode(RECORDS, "--format", "parquet", "--pack", 400)
    assert pq.read_schema("out/train.parquet").names == ["input_ids", "labels", "seq_lengths"]


def test_megatron_bridges_mask_is_shifted_within_each_conversation(encode):
    expected = encode(RECORDS, "--train-on", "all")["examples"]
    encode(RECORDS, "--train-on", "all", "--format", "megatron-bridge", "--pack", 400)
    table = pq.read_table("out/train.idx.parquet")
    assert [str(kind.value_type) for kind in table.schema.types] == ["int32", "int32", "int8"]
    found = []
    for row in table.to_pylist():
        starts = row["seq_start_id"]
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            found.append((row["input_ids"][start:end], row["loss_mask"][start:end]))
    assert sorted(found) == sorted((ids, [*mask[1:], 0]) for ids, mask in expected)


def test_olmos_files(encode):
    summary = encode(RECORDS, "--format", "olmo")
    ids, mask = map(np.concatenate, zip(*summary["examples"], strict=True))
    assert np.array_equal(np.fromfile("out/token_ids_part_0000.npy", np.uint16), ids)
    assert np.array_equal(np.fromfile("out/labels_mask_part_0000.npy", bool), mask)
    assert summary["trainer"]["use_array_if_local"] is False


def test_batches_come_with_their_masks(encode):
    encode(RECORDS, "--pack", 400)
    dataset = TokenDataset("out")
    rows = {
        tuple(i): tuple(m)
        for i, m in zip(
            *(np.reshape(a, (-1, 400)) for a in (dataset.ids, dataset.masks)), strict=True
        )
    }
    ids, mask = dataset.batches(2, 400)[0]
    assert ids.shape == mask.shape == (2, 400) and mask.dtype == bool
    assert [rows[tuple(row)] for row in ids] == list(map(tuple, mask))


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"format": "megatron"}, "cannot hold a loss mask"),
        ({"format": "nanogpt"}, "cannot hold a loss mask"),
        ({"format": "megatron-bridge", "chat": False}, "without a loss mask"),
        ({"add_bos": True}, "the template alone adds"),
        ({"pack": 9, "max_length": 10}, "never splits a conversation"),
        ({"truncate": True}, "needs a length"),
        ({"chat": False, "max_length": 9}, "is for conversations"),
        ({"chat_variable": {"messages": 1}}, "cannot be set"),
    ],
    ids=range(8),
)
def test_options_that_cannot_work(model, options, problem):
    with pytest.raises(UsageError, match=problem):
        tokenmill.encode(texts=[ONE], tokenizer=model, output="out", **{"chat": True} | options)


@pytest.mark.parametrize(
    ("value", "problem"), [(0, "nothing to train"), (2, "a mask that is not 0 or 1")]
)
def test_verify_checks_masks_whose_hashes_hold(encode, value, problem):
    encode(RECORDS)
    dataset = TokenDataset("out")
    mask = np.array(dataset.masks)
    mask[dataset.offsets[3] : dataset.offsets[4]] = value
    Path("out/train.mask").write_bytes(mask.tobytes())
    manifest = read_manifest(LocalFolder(Path("out")))
    files = manifest.files | {"train.mask": FileRecord.of_bytes(mask.tobytes())}
    Path("out/manifest.json").write_bytes(msgspec.structs.replace(manifest, files=files).to_bytes())
    with pytest.raises(InputError, match=problem):
        tokenmill.verify("out")


def test_conversations_read_as_text_get_the_advice_to_pass_chat(cli):
    write("chats.jsonl", as_lines([{"messages": ONE}]))
    error = cli("count", "chats.jsonl", "-o", "counts.parquet").stderr
    assert "pass --chat" in error
    assert "--records" not in error


def test_show_and_a_dry_run_mark_what_is_trained(encode, cli, model_folder):
    encode([{"messages": [user("⟦a\x1b"), assistant("b")]}])
    dry_run = cli("encode", "chats.jsonl", "-t", model_folder, "--chat", "--dry-run")
    for outcome in (cli("show", "out"), dry_run):
        assert "\\u27e6a\\x1b<|end|>\n<|start|>assistant\n⟦b<|end|>\n⟧" in outcome.stdout


def test_counting_tokens(encode, cli, model_folder):
    tokens = encode(RECORDS, "--per-turn")["tokens"]
    counted = cli("count", "chats.jsonl", "-t", model_folder, "--chat", "--per-turn", "--json")
    assert json.loads(counted.stdout)["tokens"] == tokens


@pytest.mark.parametrize("spools", [False, True])
def test_build_learns_from_the_text_and_then_encodes(spools):
    write("chats.jsonl", as_lines(RECORDS))
    rules = {"vocab_size": 400, "special": chats.SPECIALS[1:], "bos": "<|bos|>"}
    options = {"chat": True, "max_length": 120, "chat_template": write("chat.jinja", TURNS)}
    given = {"texts": iter(RECORDS)} if spools else {"inputs": "chats.jsonl"}
    built = tokenmill.build(**given, output="built", **rules, **options)
    texts = ["\n\n".join(message["content"] for message in each["messages"]) for each in RECORDS]
    assert built.tokenizer == tokenmill.train(texts=texts, **rules)
    encoded = tokenmill.encode("chats.jsonl", built.tokenizer, "encoded", **options)
    assert examples_in("built") == examples_in("encoded")
    assert built.manifest["counts"] == encoded.manifest["counts"]


@pytest.mark.parametrize("cluster", [None, "stand-in"])
@pytest.mark.parametrize("more", [{"dedup": True}, {"max_tokens": 3500}], ids=["dedup", "budget"])
@pytest.mark.each_value_once
def test_workers_resuming_and_a_cluster_change_no_byte(model, monkeypatch, cluster, more):
    write("a.jsonl", as_lines(RECORDS[:20]))
    write("b.parquet", containers.parquet(RECORDS[15:35]))
    recipe = {"sources": {"a": {"inputs": "a.jsonl"}, "b": {"inputs": "b.parquet"}}}
    options = {"chat": True, "per_turn": True, "pack": 150, "shuffle": True, "val_fraction": 0.2}
    options |= {"recipe": recipe, "tokenizer": model, **more}
    shrink_everything(monkeypatch)
    set_sizes(monkeypatch, task_bytes=1 << 20)
    tokenmill.encode(output="whole", workers=1, **options)

    set_sizes(monkeypatch, task_bytes=4000)
    monkeypatch.setattr("tokenmill.runtime.cluster.Cluster", StandIn)
    append = StreamWriter.write
    for stops in count():
        calls = count()

        def write_or_stop(*arguments, calls=calls, stops=stops):
            if next(calls) == 3 + 8 * stops:
                raise KeyboardInterrupt
            append(*arguments)

        monkeypatch.setattr(StreamWriter, "write", write_or_stop)
        try:
            tokenmill.encode(output="out", cluster=cluster, **options)
            break
        except KeyboardInterrupt:
            continue
    assert stops
    assert files_in("out") == files_in("whole")

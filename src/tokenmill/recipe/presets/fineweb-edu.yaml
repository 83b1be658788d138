# A 32,000-token tokenizer from 25 million tokens of well-rated, cleaned web pages.
#
# Give inputs to use your own data in place of this source.
sources:
  fineweb-edu:
    inputs: hf://datasets/HuggingFaceFW/fineweb-edu
    subset: CC-MAIN-2014-49

where: int_score >= 3
min_chars: 100
clean: [html, entities, controls, nfc]
on_error: skip
budget: 25M
budget_field: token_count

pattern: gpt2
vocab_size: 32000
min_count: 2
template: $A <|endoftext|>

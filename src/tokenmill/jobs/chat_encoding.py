"""--chat: the template and the way from conversations to tokens."""

from tokenmill.corpus.filters.chat_examples import ChatEncoding
from tokenmill.jobs.run import Run
from tokenmill.recipe.options import assignments
from tokenmill.runtime import interpreters
from tokenmill.tokenizer.chat_options import (
    chat_options,
    unknown_markers,
    unread_variables,
    unset_tokens,
    with_chat_template,
)
from tokenmill.tokenizer.loss_masks import MaskEncoder
from tokenmill.tokenizer.tokenizer import Tokenizer, engine_of, spec_of


def with_chosen_template(run: Run, tokenizer: Tokenizer) -> Tokenizer:
    """Return the tokenizer with the template of --chat-template, which its copy then has too."""
    if not run.recipe.chat_template:
        return tokenizer
    return Tokenizer(with_chat_template(spec_of(tokenizer), run.recipe.chat_template))


def chat_encoding(run: Run, tokenizer: Tokenizer) -> ChatEncoding:
    """Return how the run's conversations become tokens."""
    recipe = run.recipe
    variables = assignments(recipe.chat_variable)
    options = chat_options(spec_of(tokenizer), variables, recipe.chat_date)
    options = options._replace(train_on=recipe.train_on, per_turn=recipe.per_turn)
    for name in unset_tokens(options):
        run.warn(
            f"the chat template reads {name}, and the tokenizer names no such token; if the model "
            f"has one, use the model's folder or pass --chat-variable {name}=TOKEN"
        )
    for name in unread_variables(options, variables):
        run.warn(f"the chat template does not read the variable {name}")
    if markers := unknown_markers(options):
        run.summary.notes.append(
            f"the chat template has markers that are not added tokens: {', '.join(markers[:5])}"
        )
    run.at_end.callback(interpreters.stop_idle)
    encoder = MaskEncoder(engine_of(tokenizer), options)
    return ChatEncoding(options, encoder.encode, recipe.max_length, recipe.truncate)

"""datatrove's Megatron writer: `datatrove_writer.py INPUTS OUTPUT TOKENIZER TASKS BATCH`.

It runs in datatrove's own environment. Each task takes one file of the folder INPUTS.
"""

import os
import sys
import tempfile

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens.megatron_tokenizer import MegatronDocumentTokenizer


def write(inputs, output, tokenizer, tasks, batch):
    os.environ["TOKENIZERS_PARALLELISM"] = str(int(tasks) == 1)
    writer = MegatronDocumentTokenizer(output, "train", tokenizer, batch_size=int(batch))
    with tempfile.TemporaryDirectory() as logs:
        pipeline = [JsonlReader(inputs), writer]
        LocalPipelineExecutor(pipeline, int(tasks), logging_dir=logs, start_method="fork").run()


if __name__ == "__main__":
    write(*sys.argv[1:])

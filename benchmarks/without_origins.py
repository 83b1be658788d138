"""tokenmill's command line with origins patched out, which no option does, to show their cost."""

import gc
import os

from tokenmill.cli import main


def patch():
    from tokenmill.corpus.corpus import Corpus
    from tokenmill.dataset.writer import pipeline
    from tokenmill.dataset.writer.origin_tables import TableWriter
    from tokenmill.recipe.schema import Recipe

    Corpus.with_origins = lambda corpus, role: corpus
    Recipe.kept_fields = None
    TableWriter.register = lambda writer, batch: batch
    pipeline.JoinedOrigins = lambda tables, fields: None


if __name__ == "__main__":
    # As `main` does before its own imports.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    patch()
    main(exit_quickly=True)

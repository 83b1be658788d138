"""From files and iterables to batches of documents, with every record accounted for."""

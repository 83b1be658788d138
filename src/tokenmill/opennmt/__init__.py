"""A drop-in for OpenNMT-py's `onmt_build_vocab` and Eole's `build_vocab`."""

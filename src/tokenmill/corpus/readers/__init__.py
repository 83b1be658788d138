"""One module per input format. `tokenmill.catalog` lists them."""

"""The layouts of token files, one module per trainer. `tokenmill.catalog` lists them."""

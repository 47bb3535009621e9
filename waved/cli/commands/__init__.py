"""One module per group of commands; `waved.cli.main` lists them."""

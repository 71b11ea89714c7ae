"""The Fact dataset: real tables, wordings, the generator, and the files that it makes."""

"""The reference corpus: passages, and how those that bear on a text are found."""

"""What `files` needs to get the text of a page, a table or a PDF as a person reads it."""

"""A document as Markdown, HTML, LaTeX and plain text."""

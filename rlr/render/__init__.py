"""Internal: a document and its figures, as Markdown, HTML, LaTeX and text. It knows no topic."""

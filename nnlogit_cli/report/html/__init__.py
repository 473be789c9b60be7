"""The HTML report: `document` chooses its content, and `page` renders and writes it."""

"""One module a page. Each also serves its data under /api/v1/."""

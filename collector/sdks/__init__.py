"""Headers and device libraries: fetched and pinned, or the machine's own."""

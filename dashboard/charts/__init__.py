"""Plotly figures, as plain data. Nothing here reads the database."""

"""How each compiler turns a cell into steps, and what its programs accept."""
